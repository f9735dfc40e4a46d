"""Rewards from a score counter that has only so many digits."""

SMALLEST_COUNTER = 10_000
MOST_IN_A_STEP = 0.2  # of the counter's range


class ScoreCounter:
    """The emulator's reward is the change in the score on the screen, so from 999,990 to 10 it is -999,980.

    Such a fall becomes the points that were won. A real penalty differs: it is not nearly a power of ten, or it is
    more than the player has, as at the end of Skiing.
    """

    def __init__(self) -> None:
        self.score = 0  # of one episode

    def points(self, reward: int) -> int:
        if reward < 0:
            span = 10 ** len(str(-reward))
            if span >= SMALLEST_COUNTER and min(-reward, self.score) > span * (1 - MOST_IN_A_STEP):
                reward += span
        self.score += reward
        return reward
