"""Does the agent know which game is on?"""
