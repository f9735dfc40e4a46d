"""Does it play on consoles that are not DeLL's?"""
