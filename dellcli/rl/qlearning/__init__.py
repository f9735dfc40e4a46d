"""Q-learning from replay: the trainer, its update rule, strategies, and the learner and agent that use them."""
