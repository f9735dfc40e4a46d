# The Atari sequence of CORA (Powers et al., 2022). --switch always learns in both cycles. docs/specs.md says what differs.
games: [SpaceInvaders, Krull, BeamRider, Hero, StarGunner, MsPacman]
cycles: 2
