"""Counting a lesson's steps, and recording its learning curve."""

from collections.abc import Callable
from statistics import fmean
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from pydantic import BaseModel

from dellcli.errors import DellError

CURVE_POINTS = 20


class CurvePoint(BaseModel, allow_inf_nan=False):
    steps: int
    episodes: int
    score: float | None  # the mean of the episodes that ended since the last point


class StepBudget(VectorWrapper):
    """Counts steps against the budget, and records raw scores of whole episodes."""

    def __init__(self, env: VectorEnv, budget: int, advance: Callable[[float], None]) -> None:
        super().__init__(env)
        self.budget, self.advance, self.steps = budget, advance, 0
        self.running = np.zeros(env.num_envs)
        self.curve: list[CurvePoint] = []
        self.finished: list[float] = []

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        self.running[:] = 0
        return self.env.reset()  # the harness has chosen the seed

    def step(self, actions: Any) -> Any:
        if self.steps + self.num_envs > self.budget:
            raise DellError(f"The learner went past its budget of {self.budget:,} steps.")
        result = _, rewards, terminated, truncated, _ = self.env.step(actions)
        self.steps += self.num_envs
        self.running += rewards
        ended = terminated | truncated
        self.finished += self.running[ended].tolist()
        self.running[ended] = 0
        if self.steps + self.num_envs > self.budget * (len(self.curve) + 1) / CURVE_POINTS:
            self.mark()
        self.advance(self.num_envs)
        return result

    def mark(self) -> None:
        """Add a point to the curve: the episodes that ended since the last."""
        if self.steps > (self.curve[-1].steps if self.curve else 0):
            score = fmean(self.finished) if self.finished else None
            self.curve.append(CurvePoint(steps=self.steps, episodes=len(self.finished), score=score))
            self.finished = []
