"""The environment as a learner sees it: decisions, clipped rewards, and a lost life as an end."""

import numpy as np
import torch
from torch import Tensor

from dellcli.interfaces import LearnRequest
from dellcli.rl.options import RolloutOptions


class Rollout:
    """Holds each decision for `repeat` steps, and keeps count of the budget."""

    def __init__(self, request: LearnRequest, options: RolloutOptions) -> None:
        self.env, self.repeat, self.death = request.env, options.repeat, np.float32(options.death_penalty)
        self.decisions_left = request.budget // (self.env.num_envs * self.repeat)
        frames, info = self.env.reset()
        self.frames, self.lives = torch.from_numpy(frames), info["lives"].copy()
        self.reset = torch.ones(self.env.num_envs, dtype=torch.bool)

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The rewards' signs less any penalty, whether a life or the game was lost, and whether time ran out."""
        gained = np.zeros(self.env.num_envs, np.float32)
        lost, cut, over = np.zeros((3, self.env.num_envs), bool)
        for _ in range(self.repeat):
            frames, rewards, terminated, truncated, info = self.env.step(actions.numpy())
            gained += np.sign(rewards) * ~over  # what follows an end belongs to the next episode
            lost |= ~over & (terminated | (info["lives"] < self.lives) & ~truncated)
            cut |= ~over & truncated
            over |= terminated | truncated
            self.lives = info["lives"].copy()
        self.frames, self.reset = torch.from_numpy(frames), torch.from_numpy(over)
        self.decisions_left -= 1
        return torch.from_numpy(gained - self.death * lost), torch.from_numpy(lost), torch.from_numpy(cut & ~lost)
