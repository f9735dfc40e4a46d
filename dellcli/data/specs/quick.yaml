# Four games of four genres that tell methods apart in minutes. docs/specs.md says how they were chosen.
games: [Alien, Asterix, Breakout, Frostbite]
cycles: 1
switch: first
learn_steps: 12000
episodes: 8
episode_steps: 400
references: quick.json  # 1 is the default learner, on each game alone
