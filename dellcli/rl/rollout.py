"""The environment as a learner sees it: decisions, clipped rewards, and a lost life as an end."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dellcli.envs.random_play import CHANGE_ACTION
from dellcli.interfaces import LearnRequest
from dellcli.rl.options import RolloutOptions


class Play(NamedTuple):
    """Decisions of N environments, (T, N, ...) each. All but `frames` and `reset` led up to the frame."""

    frames: Tensor
    reset: Tensor
    actions: Tensor
    points: Tensor
    terminated: Tensor  # a life or the game was lost
    truncated: Tensor  # time ran out


class Outcome:
    """What followed one decision in N environments, gathered over the steps for which it was held."""

    def __init__(self, lives: np.ndarray) -> None:
        self.lives = lives
        self.steps = 0
        self.points = np.zeros(len(lives), np.float32)  # raw rewards
        self.signs = np.zeros(len(lives), np.float32)
        self.terminated = np.zeros(len(lives), bool)
        self.truncated = np.zeros(len(lives), bool)
        self.reset = np.zeros(len(lives), bool)  # whether the episode is over, and not only a life

    def add(self, rewards: np.ndarray, terminated: np.ndarray, truncated: np.ndarray, lives: np.ndarray) -> None:
        playing = ~self.reset  # what follows an end belongs to the next episode
        self.points += rewards * playing
        self.signs += np.sign(rewards) * playing
        self.terminated |= playing & (terminated | (lives < self.lives) & ~truncated)
        self.truncated |= playing & truncated & ~self.terminated
        self.reset |= terminated | truncated
        self.lives = lives.copy()
        self.steps += 1


def wander(legal: Tensor, actions: Tensor, change: float) -> Tensor:
    """Random play that holds each action for a while. Each of `actions` is drawn anew with the chance `change`."""
    fresh = legal[torch.randint(len(legal), actions.shape)]
    return torch.where(torch.rand(actions.shape) < change, fresh, actions)


def warm_up_length(wanted: int, budget: int, fewest: int) -> int:
    """In decisions: a quarter of the budget at most, but `fewest` if the budget holds as many."""
    return min(max(min(wanted, budget // 4), fewest), budget)


class Rollout:
    """Holds each decision for `repeat` steps, and keeps count of the budget.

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
        outcome = Outcome(self.lives)
        for _ in range(self.repeat):
            frames, rewards, terminated, truncated, info = self.env.step(actions.numpy())
            outcome.add(rewards, terminated, truncated, info["lives"])
        self.frames = torch.from_numpy(frames)
        self.reset = torch.from_numpy(outcome.reset)
        self.points = outcome.points
        self.lives = outcome.lives
        self.decisions_left -= 1
        clipped = outcome.signs - self.death_penalty * outcome.terminated
        return torch.from_numpy(clipped), torch.from_numpy(outcome.terminated), torch.from_numpy(outcome.truncated)

    def warm_up(self, decisions: int, fewest: int = 2) -> Play:
        """Play at random, holding each action for a while, on a quarter of the budget at most or `fewest` times."""
        actions = torch.zeros(len(self.frames), dtype=torch.long)
        steps = []
        for step in range(warm_up_length(decisions, self.decisions_left, fewest)):
            actions = wander(self.actions, actions, CHANGE_ACTION if step else 1)
            _, terminated, truncated = self.step(actions)
            points = torch.from_numpy(self.points)
            steps.append(Play(self.frames, self.reset | (step == 0), actions, points, terminated, truncated))
        return stack_play(steps)


def stack_play(decisions: list[Play]) -> Play:
    """From single decisions, (N, ...) each."""
    return Play(*map(torch.stack, zip(*decisions, strict=True)))


def blank_play() -> Play:
    """Two black frames, from which an untrained policy gets its shapes."""
    no = torch.zeros(2, 2, dtype=torch.bool)
    return Play(torch.zeros(2, 2, 84, 84, dtype=torch.uint8), ~no, no.long(), no.float(), no, no)
