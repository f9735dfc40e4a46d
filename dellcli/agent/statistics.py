"""What play earns, and where the screen moves. That tells look-alike games apart, and the better of two policies."""

from collections import deque

import numpy as np
from pydantic import BaseModel

from dellcli.envs.screen import EDGE

STRETCH = 256  # steps
BANDS = 14  # of the screen, from top to bottom
FEWEST, MOST = 32, 64  # stretches in a record
JUDGED = 16  # the latest stretches, which are compared with it
CLEAR_SHORTFALL = 4.0  # in standard errors
# How far motion must lie outside the recorded range. benchmarks/recognition/changes.py shows why.
MARGIN = 0.02
FADING = 8192  # steps, over which earnings fade to 1/e
FEWEST_EPISODES = 3


class Earnings(BaseModel, allow_inf_nan=False):
    """Of one policy's latest play."""

    steps: float = 0
    points: float = 0
    episodes: float = 0

    def add(self, reward: float, ended: bool) -> None:
        kept = 1 - 1 / FADING
        self.steps = kept * self.steps + 1
        self.points = kept * self.points + reward
        self.episodes = kept * self.episodes + ended

    def is_under(self, other: "Earnings") -> bool:
        """By the episode, as games are scored, or by the step where too few have ended."""
        if min(self.episodes, other.episodes) >= FEWEST_EPISODES:
            return self.points / self.episodes < other.points / other.episodes
        return self.points * other.steps < other.points * self.steps


class PlayStatistics(BaseModel, allow_inf_nan=False):
    """How a game went for its own policy, by the stretch."""

    stretches: int
    pay: float
    pay_deviation: float
    least_motion: list[float]  # in each band: the root of the share of its pixels that change between two looks
    most_motion: list[float]


class Observer:
    """Keeps the latest stretches of play."""

    def __init__(self) -> None:
        self.pay: deque[float] = deque(maxlen=MOST)
        self.motion: deque[np.ndarray] = deque(maxlen=MOST)
        self._rewards: list[float] = []
        self._changes: list[np.ndarray] = []
        self._before: np.ndarray | None = None

    def look(self, frame: np.ndarray) -> None:
        if self._before is not None:
            self._changes.append((np.abs(frame - self._before) > EDGE).reshape(BANDS, -1).mean(1))
        self._before = frame.astype(np.int16)

    def step(self, reward: float) -> None:
        self._rewards.append(reward)
        if len(self._rewards) == STRETCH:
            self.pay.append(sum(self._rewards))
            self.motion.append(np.sqrt(np.mean(self._changes, 0)))
            self._rewards = []
            self._changes = []

    def record(self) -> PlayStatistics | None:
        """None until it has seen enough."""
        if len(self.pay) < FEWEST:
            return None
        return PlayStatistics(
            stretches=len(self.pay),
            pay=float(np.mean(self.pay)),
            pay_deviation=float(np.std(self.pay, ddof=1)),
            least_motion=np.min(self.motion, 0).round(4).tolist(),
            most_motion=np.max(self.motion, 0).round(4).tolist(),
        )

    def pays_less(self, usual: PlayStatistics) -> bool:
        """By half at least, and by more than chance would explain."""
        if len(self.pay) < JUDGED:
            return False
        shortfall = usual.pay - float(np.mean(list(self.pay)[-JUDGED:]))
        error = usual.pay_deviation * (1 / JUDGED + 1 / usual.stretches) ** 0.5
        return shortfall > max(CLEAR_SHORTFALL * error, abs(usual.pay) / 2)

    def departure(self, usual: PlayStatistics) -> float:
        """How far three quarters of the latest stretches lie outside the recorded range, in the worst band."""
        if len(self.motion) < JUDGED:
            return 0.0
        low, high = np.quantile(list(self.motion)[-JUDGED:], [0.25, 0.75], axis=0)
        return float(np.maximum(low - usual.most_motion, usual.least_motion - high).max())

    def moves_otherwise(self, usual: PlayStatistics) -> bool:
        return self.departure(usual) > MARGIN
