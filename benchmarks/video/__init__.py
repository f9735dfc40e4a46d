"""Can scores be read from video?"""
