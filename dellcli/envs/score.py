"""Rewards from a score counter that has only so many digits."""

import numpy as np

SMALLEST_COUNTER = 10_000
MOST_IN_A_STEP = 0.2  # of the counter's range


class ScoreCounter:
    """The emulator's reward is the change in the score on the screen, so from 999,990 to 10 it is -999,980.

    Such a fall becomes the points that were won. A real penalty differs: it is not nearly a power of ten, or it is
    more than the player has, as at the end of Skiing.
    """

    def __init__(self, count: int) -> None:
        self.scores = np.zeros(count, np.int64)

    def reset(self, mask: np.ndarray) -> None:
        self.scores[mask] = 0

    def points(self, rewards: np.ndarray, ended: np.ndarray) -> np.ndarray:
        points = rewards.astype(np.int64)
        for n in np.flatnonzero(points < -SMALLEST_COUNTER * (1 - MOST_IN_A_STEP)):
            fall = -int(points[n])
            span = 10 ** len(str(fall))
            if min(fall, self.scores[n]) > span * (1 - MOST_IN_A_STEP):
                points[n] += span
        self.scores += points
        self.reset(ended)
        return points
