"""The environment as a learner sees it: decisions, clipped rewards, and a lost life as an end."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dellcli.interfaces import LearnRequest
from dellcli.rl.options import RolloutOptions

CHANGE_ACTION = 0.3


class Play(NamedTuple):
    """Decisions of N environments, (T, N, ...) each. All but `frames` and `reset` led up to the frame."""

    frames: Tensor
    reset: Tensor
    actions: Tensor
    points: Tensor
    lost: Tensor
    cut: Tensor


class Rollout:
    """Holds each decision for `repeat` steps, and keeps count of the budget.

    After a step, `frames` and `reset` are what the next decision is made from, and `points` is the raw reward.
    """

    def __init__(self, request: LearnRequest, options: RolloutOptions) -> None:
        self.env, self.repeat, self.death = request.env, options.repeat, np.float32(options.death_penalty)
        self.decisions_left = request.budget // (self.env.num_envs * self.repeat)
        self.actions = torch.tensor(request.actions)
        frames, info = self.env.reset()
        self.frames, self.lives = torch.from_numpy(frames), info["lives"].copy()
        self.reset = torch.ones(self.env.num_envs, dtype=torch.bool)

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The rewards' signs less any penalty, whether a life or the game was lost, and whether time ran out."""
        gained, self.points = np.zeros((2, self.env.num_envs), np.float32)
        lost, cut, over = np.zeros((3, self.env.num_envs), bool)
        for _ in range(self.repeat):
            frames, rewards, terminated, truncated, info = self.env.step(actions.numpy())
            gained += np.sign(rewards) * ~over  # what follows an end belongs to the next episode
            self.points += rewards * ~over
            lost |= ~over & (terminated | (info["lives"] < self.lives) & ~truncated)
            cut |= ~over & truncated
            over |= terminated | truncated
            self.lives = info["lives"].copy()
        self.frames, self.reset = torch.from_numpy(frames), torch.from_numpy(over)
        self.decisions_left -= 1
        return torch.from_numpy(gained - self.death * lost), torch.from_numpy(lost), torch.from_numpy(cut & ~lost)

    def warm_up(self, decisions: int, fewest: int = 2) -> Play:
        """Play at random, holding each action for a while, on a quarter of the budget at most or `fewest` times."""
        actions, steps = torch.zeros(len(self.frames), dtype=torch.long), []
        for step in range(min(max(min(decisions, self.decisions_left // 4), fewest), self.decisions_left)):
            fresh = self.actions[torch.randint(len(self.actions), actions.shape)]
            actions = torch.where(torch.rand(actions.shape) < (CHANGE_ACTION if step else 1), fresh, actions)
            _, lost, cut = self.step(actions)
            steps.append((self.frames, self.reset | (step == 0), actions, torch.from_numpy(self.points), lost, cut))
        return Play(*map(torch.stack, zip(*steps, strict=True)))


def blank_play() -> Play:
    """Two black frames, from which an untrained policy gets its shapes."""
    no = torch.zeros(2, 2, dtype=torch.bool)
    return Play(torch.zeros(2, 2, 84, 84, dtype=torch.uint8), ~no, no.long(), no.float(), no, no)
