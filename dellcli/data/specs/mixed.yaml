# Games of different genres, which have little to teach one another.
games: [SpaceInvaders, MsPacman, Boxing, Qbert, KungFuMaster]
sessions: [SpaceInvaders, MsPacman, Boxing, Qbert, KungFuMaster, SpaceInvaders]
