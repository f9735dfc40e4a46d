"""Exploration that holds a random action for a random time (Dabney et al., 2021)."""

from collections.abc import Sequence

import numpy as np

from dellcli.envs.random_play import BEAT

LONGEST_HOLD = 10  # beats


def decisions_in_a_beat(repeat: int) -> int:
    return max(BEAT // repeat, 1)


class Exploration:
    """For one environment. A held action travels further than jitter does."""

    def __init__(self, actions: Sequence[int] | np.ndarray, rng: np.random.Generator, repeat: int) -> None:
        self.beat = decisions_in_a_beat(repeat)
        self.actions = np.array(actions)
        self.rng = rng
        self.held = 0
        self.left = 0

    def __call__(self, greedy: int, epsilon: float) -> int:
        """`epsilon` is the chance of starting a random action within a beat, if none is being held."""
        chance = 1 - (1 - epsilon) ** (1 / self.beat)
        if self.rng.random() < chance and self.left <= 0:
            self.held = int(self.rng.choice(self.actions))
            self.left = self.beat * int(1 / max(self.rng.random(), 1 / LONGEST_HOLD))
        self.left -= 1
        return self.held if self.left >= 0 else greedy
