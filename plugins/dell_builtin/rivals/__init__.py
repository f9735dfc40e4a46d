"""The continual-learning methods that ours is compared with. Each keeps all its games in one network."""
