# The games of Keen Technologies' Physical Atari. --stream --delay 6 adds its delay. docs/specs.md says what differs.
games: [Atlantis, BattleZone, Centipede, Defender, Krull, MsPacman, Qbert, UpNDown]
cycles: 3
