"""A bounded replay of a lesson's decisions."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

SEGMENT = 32  # decisions that are replayed together


class Segments(NamedTuple):
    """K stretches of T consecutive decisions, (K, T) each. `codes` is int8 (K, T + 1, inputs)."""

    codes: Tensor
    actions: Tensor
    points: Tensor  # raw rewards
    terminated: Tensor  # a life or the game was lost
    truncated: Tensor  # time ran out


class Replay:
    """A ring of the latest states of N environments, each with the decision that led to it."""

    def __init__(self, envs: int, inputs: int, length: int) -> None:
        self.length = length
        self.added = 0
        self.codes = torch.empty(envs, length, inputs, dtype=torch.int8)  # its pages cost memory only once written
        self.actions = torch.zeros(envs, length, dtype=torch.long)
        self.points = torch.zeros(envs, length)
        self.terminated = torch.zeros(envs, length, dtype=torch.bool)
        self.truncated = torch.zeros(envs, length, dtype=torch.bool)

    def add(self, codes: Tensor, actions: Tensor, points: Tensor, terminated: Tensor, truncated: Tensor) -> None:
        at = self.added % self.length
        self.codes[:, at] = codes
        self.actions[:, at] = actions
        self.points[:, at] = points
        self.terminated[:, at] = terminated
        self.truncated[:, at] = truncated
        self.added += 1

    def sample(self, count: int, decisions: int, rng: np.random.Generator) -> Segments:
        """Segments are shorter than `decisions` only while the replay is."""
        held = min(self.added, self.length)
        decisions = min(decisions, held - 1)
        starts = self.added - held + rng.integers(held - decisions, size=(count, 1))
        envs = rng.integers(len(self.codes), size=(count, 1))
        at = torch.from_numpy(envs * self.length + (starts + np.arange(decisions + 1)) % self.length)
        codes = self.codes.flatten(0, 1).index_select(0, at.flatten()).unflatten(0, at.shape)
        outcomes = (self.actions, self.points, self.terminated, self.truncated)
        return Segments(codes, *(each.take(at[:, 1:]) for each in outcomes))
