"""Counting a lesson's steps, and recording its learning curve."""

from collections.abc import Callable
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import BaseModel

from dellcli.envs.vector import GameEnv, Step
from dellcli.errors import DellError

CURVE_POINTS = 20


class CurvePoint(BaseModel, allow_inf_nan=False):
    steps: int
    episodes: int
    score: float | None  # the mean of the episodes that ended since the last point


class StepBudget(GameEnv):
    """The environment of a lesson. It counts its own steps, so no way of reaching it hides any."""

    def start(
        self,
        budget: int,
        seed: int,
        advance: Callable[[float], None],
        on_point: Callable[[CurvePoint], None] = lambda point: None,
    ) -> None:
        self.on_point = on_point
        self.budget, self.advance, self.steps = budget, advance, 0
        self.recorded = 0  # the steps whose outcome is in
        self.running = np.zeros(self.num_envs)
        self.curve: list[CurvePoint] = []
        self.finished: list[float] = []
        super().reset(seed=seed)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        result = super().reset(options=options)  # the harness has chosen the seed
        self.running[(options or {}).get("reset_mask", ...)] = 0
        return result

    def send(self, actions: Any) -> None:
        self.spend(1)
        super().send(actions)

    def receive(self) -> Step:
        result = _, rewards, terminated, truncated, _ = super().receive()
        self.record(rewards, terminated | truncated)
        return result

    def spend(self, steps: int) -> None:
        """Before each environment takes that many."""
        if self.steps + steps * self.num_envs > self.budget:
            raise DellError(f"The learner went past its budget of {self.budget:,} steps.")
        self.steps += steps * self.num_envs

    def record(self, rewards: np.ndarray, ended: np.ndarray) -> None:
        """After each step."""
        self.recorded += self.num_envs
        self.running += rewards
        self.finished += self.running[ended].tolist()
        self.running[ended] = 0
        if self.recorded + self.num_envs > self.budget * (len(self.curve) + 1) / CURVE_POINTS:
            self.mark()
        self.advance(self.num_envs)

    def mark(self) -> None:
        """Add a point to the curve: the episodes that ended since the last."""
        if self.recorded > (self.curve[-1].steps if self.curve else 0):
            score = fmean(self.finished) if self.finished else None
            self.curve.append(CurvePoint(steps=self.recorded, episodes=len(self.finished), score=score))
            self.finished = []
            self.on_point(self.curve[-1])
