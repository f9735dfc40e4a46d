games: [MinAtar-Asterix, MinAtar-Breakout, MinAtar-SpaceInvaders]
cycles: 2
