# Atari-5 (Aitchison et al., 2023): the five games whose scores best predict the median over all 57. Runs are ranked by that prediction.
games: [BattleZone, DoubleDunk, NameThisGame, Phoenix, Qbert]
cycles: 1
