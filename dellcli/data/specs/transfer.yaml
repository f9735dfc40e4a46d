# A variant and a related game in which a head start is real, an unrelated game, and a revisit.
# docs/specs.md says how they were chosen.
games: [Breakout, Breakout-m0d1, Alien, MsPacman, Asterix]
sessions: [Breakout, Breakout-m0d1, Alien, MsPacman, Asterix, MsPacman]
switch: always
baseline: true
learn_steps: 12000
episodes: 8
episode_steps: 400
references: transfer.json  # 1 is the default learner, on each game alone, after four times the steps
