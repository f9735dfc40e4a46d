"""Exploration that holds a random action for a random time (Dabney et al., 2021)."""

from collections.abc import Sequence

import numpy as np

from dellcli.envs.random_play import BEAT

LONGEST_HOLD = 10  # beats


def decisions_in_a_beat(repeat: int) -> int:
    return max(BEAT // repeat, 1)


class Exploration:
    """For N environments. A held action travels further than jitter does."""

    def __init__(self, actions: Sequence[int] | np.ndarray, envs: int, rng: np.random.Generator, repeat: int) -> None:
        self.beat = decisions_in_a_beat(repeat)
        self.actions = np.array(actions)
        self.rng = rng
        self.held = np.zeros(envs, np.int64)
        self.left = np.zeros(envs, np.int64)

    def __call__(self, greedy: np.ndarray, epsilon: float | np.ndarray) -> np.ndarray:
        """`epsilon` is the chance of starting a random action within a beat, where none is being held."""
        chance = 1 - (1 - epsilon) ** (1 / self.beat)
        for env in np.flatnonzero((self.left <= 0) & (self.rng.random(len(greedy)) < chance)):
            self.held[env] = self.rng.choice(self.actions)
            self.left[env] = self.beat * int(1 / max(self.rng.random(), 1 / LONGEST_HOLD))
        self.left -= 1
        return np.where(self.left >= 0, self.held, greedy)
