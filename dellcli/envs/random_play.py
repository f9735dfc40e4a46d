"""What a lesson's warm-up shares with the forked play that stands in for it in pretraining.

An exported agent reads these too, so nothing is imported here.
"""

BEAT = 2  # steps. Random play changes its action no more often, however often decisions are made
CHANGE_ACTION = 0.3  # the chance of it, at each beat
NEAR_PLAYER = (14, 10)  # the rows and columns from the player within which a place counts as the player's
