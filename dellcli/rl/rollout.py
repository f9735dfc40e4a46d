"""The environment as a learner sees it: decisions, clipped rewards, and a lost life as an end."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dellcli.envs.random_play import CHANGE_ACTION
from dellcli.interfaces import LearnRequest
from dellcli.rl.decision import Decision
from dellcli.rl.options import RolloutOptions


class Play(NamedTuple):
    """Decisions of N environments, (T, N, ...) each. All but `frames` and `reset` led up to the frame."""

    frames: Tensor
    reset: Tensor
    actions: Tensor
    points: Tensor
    terminated: Tensor  # a life or the game was lost
    truncated: Tensor  # time ran out


class Recording:
    """Up to `length` decisions. The frames are large, so each is written once, straight to its place."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.count = 0
        self._columns: list[np.ndarray] = []

    def add(self, decision: Decision, frames: np.ndarray, is_first: bool) -> None:
        """`frames` are those that it led to. The first of a lesson break with whatever came before."""
        outcome = decision.points, decision.terminated, decision.truncated
        row = frames, decision.reset | is_first, decision.actions, *outcome
        self._columns = self._columns or [np.empty((self.length, *each.shape), each.dtype) for each in row]
        for column, each in zip(self._columns, row, strict=True):
            column[self.count] = each
        self.count += 1

    def play(self) -> Play:
        return Play(*(torch.from_numpy(column[: self.count]) for column in self._columns))


def wander(legal: Tensor, actions: Tensor, is_first: bool) -> Tensor:
    """A warm-up's next actions: random play that keeps each of `actions` for a while."""
    fresh = legal[torch.randint(len(legal), actions.shape)]
    return torch.where(torch.rand(actions.shape) < (1 if is_first else CHANGE_ACTION), fresh, actions)


def warm_up_length(wanted: int, budget: int, fewest: int) -> int:
    """In decisions: a quarter of the budget at most, but `fewest` if the budget holds as many."""
    return min(max(min(wanted, budget // 4), fewest), budget)


class Rollout:
    """A lesson's environment as decisions, with clipped rewards. `warm_up` plays at random.

    Holds each decision for `repeat` steps, and keeps count of the budget.

    After a step, `frames` and `reset` are what the next decision is made from, and `points` is the raw reward.
    """

    def __init__(self, request: LearnRequest, options: RolloutOptions) -> None:
        self.env = request.env
        self.repeat = options.repeat
        self.death_penalty = np.float32(options.death_penalty)
        self.decisions_left = request.budget // (self.env.num_envs * self.repeat)
        self.actions = torch.tensor(request.actions)
        frames, info = self.env.reset()
        self.frames = torch.from_numpy(frames)
        self.lives = info["lives"].copy()
        self.reset = torch.ones(self.env.num_envs, dtype=torch.bool)

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The rewards' signs less any penalty, whether a life or the game was lost, and whether time ran out."""
        decision = self._hold(actions)
        clipped = decision.signs - self.death_penalty * decision.terminated
        return torch.from_numpy(clipped), torch.from_numpy(decision.terminated), torch.from_numpy(decision.truncated)

    def warm_up(self, decisions: int, fewest: int = 2) -> Play:
        """Play at random, holding each action for a while, on a quarter of the budget at most or `fewest` times."""
        actions = torch.zeros(len(self.frames), dtype=torch.long)
        recording = Recording(warm_up_length(decisions, self.decisions_left, fewest))
        for step in range(recording.length):
            actions = wander(self.actions, actions, step == 0)
            decision = self._hold(actions)
            recording.add(decision, self.frames.numpy(), step == 0)
        return recording.play()

    def _hold(self, actions: Tensor) -> Decision:
        decision = Decision(actions.numpy(), self.repeat, self.lives)
        while decision.steps_left:
            frames, rewards, terminated, truncated, info = self.env.step(decision.actions)
            decision.add(rewards, terminated, truncated, info["lives"])
        self.frames = torch.from_numpy(frames)
        self.reset = torch.from_numpy(decision.reset)
        self.points = decision.points
        self.lives = decision.lives
        self.decisions_left -= 1
        return decision


def blank_play() -> Play:
    """Two black frames, from which an untrained policy gets its shapes."""
    no = torch.zeros(2, 2, dtype=torch.bool)
    return Play(torch.zeros(2, 2, 84, 84, dtype=torch.uint8), ~no, no.long(), no.float(), no, no)
