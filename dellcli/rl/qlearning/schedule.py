"""How the learner's settings follow a task's experience, which is the steps of all its lessons so far."""

from dataclasses import dataclass

from dellcli.rl.options import ReplayOptions

USUAL = 100_000  # the steps of the lesson for which the options are given
FIRST_EPSILON = 0.5
EXPLORING_SHARE = 0.2  # of a first lesson, over which exploration falls
RISING_SHARE = 0.25  # of the earlier experience: the new steps over which the learning rate comes back


@dataclass(frozen=True)
class Schedule:
    """A lesson is the last part of one long lesson, which began with the task's first step.

    Each `share` is the part of that long lesson which is over. Without a budget it goes on past 1.
    """

    options: ReplayOptions
    earlier: int = 0  # the task's experience as this lesson began
    end: int = USUAL  # and as it will end
    is_practice: bool = False  # if so, a first lesson is over, however short that was

    def share(self, steps: int) -> float:
        """After so many steps of this lesson."""
        return (self.earlier + steps) / self.end

    def learning_rate(self, share: float) -> float:
        """It falls to a fifth over the second half. After a break it also rises, or a small replay would undo much."""
        falling = 0.2 + 1.6 * max(1 - share, 0)
        rising = (share * self.end - self.earlier) / (RISING_SHARE * min(self.earlier, USUAL)) if self.earlier else 1
        return self.options.lr * min(rising, falling, 1)

    def weight_decay(self, share: float) -> float:
        return self.options.weight_decay

    def discount(self, share: float) -> float:
        """The horizon, 1 / (1 - gamma), grows geometrically over the first half (Schwarzer et al., 2023)."""
        first = 1 - self.options.first_gamma
        last = 1 - self.options.gamma
        return 1 - first * (last / first) ** min(2 * self._maturity(share), 1)

    def epsilon(self, share: float) -> float:
        return max(self.least_epsilon(share), FIRST_EPSILON * (1 - self._maturity(share) / EXPLORING_SHARE))

    def least_epsilon(self, share: float) -> float:
        return self.options.epsilon

    def _maturity(self, share: float) -> float:
        """The part of a first lesson that is over. A long lesson begins as quickly as the usual one."""
        return 1 if self.is_practice else share * max(self.end / USUAL, 1)

    def _growth(self, share: float) -> float:
        """The experience, in usual lessons, and 1 at least."""
        return max(share * self.end / USUAL, 1)
