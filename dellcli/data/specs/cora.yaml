# The Atari sequence of CORA (Powers et al., 2022). To learn in both cycles as CORA does, add --switch always.
games: [SpaceInvaders, Krull, BeamRider, Hero, StarGunner, MsPacman]
cycles: 2
