"""How the learner's settings follow a task's experience, which is the steps of all its lessons so far."""

from dataclasses import dataclass

from dellcli.rl.options import ReplayOptions

USUAL = 100_000  # the steps of the lesson for which the options are given
MOST_GROWTH = 2  # the largest factor by which experience changes a setting. No larger one has been tried
FIRST_EPSILON = 0.5
EXPLORING_SHARE = 0.2  # of a first lesson, over which exploration falls
RISING_SHARE = 0.25  # of the earlier experience: the new steps over which the learning rate comes back
PRACTICE_RATE = 0.4  # the least share of the learning rate in practice. A later lesson has about that on average
AVERAGING = 0.02 / 256  # of the way from the averaged network to the trained one, for each decision replayed


@dataclass(frozen=True)
class LessonSchedule:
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
        falling = max(_falling(self._lessons(share)), PRACTICE_RATE) if self.is_practice else _falling(share)
        rising = (share * self.end - self.earlier) / (RISING_SHARE * min(self.earlier, USUAL)) if self.earlier else 1
        return self.options.lr * min(rising, falling, 1) / self._growth(share)

    def weight_decay(self, share: float) -> float:
        """The pull towards the earlier policy is stronger where that has had more steps than this lesson has."""
        own = max(share, 1) * self.end - self.earlier
        return self.options.weight_decay * _bounded(self.earlier / max(own, 1))

    def averaging(self, share: float) -> float:
        return AVERAGING / self._growth(share) ** 2

    def discount(self, share: float) -> float:
        """The horizon, 1 / (1 - gamma), grows geometrically over the first half (Schwarzer et al., 2023)."""
        first = 1 - self.options.first_gamma
        last = (1 - self.options.gamma) / self._growth(share)
        return 1 - first * (last / first) ** min(2 * self._maturity(share), 1)

    def epsilon(self, share: float) -> float:
        return max(self.options.epsilon, FIRST_EPSILON * (1 - self._maturity(share) / EXPLORING_SHARE))

    def _maturity(self, share: float) -> float:
        """The part of a first lesson that is over. A long lesson begins as quickly as the usual one."""
        return 1 if self.is_practice else share * max(self.end / USUAL, 1)

    def _growth(self, share: float) -> float:
        return _bounded(self._lessons(share))

    def _lessons(self, share: float) -> float:
        """The experience so far, in usual lessons."""
        return share * self.end / USUAL


def _falling(share: float) -> float:
    return 0.2 + 1.6 * max(1 - share, 0)


def _bounded(factor: float) -> float:
    return min(max(factor, 1), MOST_GROWTH)
