"""Does the agent find the player, and know when it has not?"""
