"""How well does the default agent play?"""
