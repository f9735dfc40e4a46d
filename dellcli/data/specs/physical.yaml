# The games of Keen Technologies' Physical Atari. To play them as that project does, add --stream --delay 6.
games: [Atlantis, BattleZone, Centipede, Defender, Krull, MsPacman, Qbert, UpNDown]
cycles: 3
