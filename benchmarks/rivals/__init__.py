"""Which method is better?"""
