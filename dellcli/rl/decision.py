"""One decision in several environments, with a lost life as an end. Nothing here imports torch."""

import numpy as np


class Decision:
    """The actions of N environments, which are held for `repeat` steps, and what follows them."""

    def __init__(self, actions: np.ndarray, repeat: int, lives: np.ndarray) -> None:
        self.actions = actions
        self.steps_left = repeat
        self.lives = lives
        self.points = np.zeros(len(lives), np.float32)  # raw rewards
        self.signs = np.zeros(len(lives), np.float32)
        self.terminated = np.zeros(len(lives), bool)
        self.truncated = np.zeros(len(lives), bool)
        self.reset = np.zeros(len(lives), bool)  # whether the episode is over, and not only a life

    def add(self, rewards: np.ndarray, terminated: np.ndarray, truncated: np.ndarray, lives: np.ndarray) -> None:
        playing = ~self.reset  # what follows an end belongs to the next episode
        self.points += rewards * playing
        self.signs += np.sign(rewards) * playing
        self.terminated |= playing & (terminated | (lives < self.lives) & ~truncated)
        self.truncated |= playing & truncated & ~self.terminated
        self.reset |= terminated | truncated
        self.lives = lives.copy()
        self.steps_left -= 1
