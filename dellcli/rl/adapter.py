"""The glue between a lesson and another library's algorithm."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from torch import Tensor

from dellcli.errors import DellError
from dellcli.interfaces import Actor, Encoder, LearnRequest, Stream, Tensors
from dellcli.rl.actions import MASKED, sampling_actor
from dellcli.rl.inputs.forms import STACK, stacking, standardising, with_scale
from dellcli.rl.inputs.perception import Perception
from dellcli.rl.inputs.views import ChangeView, View
from dellcli.rl.options import AdapterOptions
from dellcli.rl.policy import load_policy
from dellcli.rl.rollout import Rollout, blank_play

WARM_UP = 128  # decisions in each environment


class BudgetSpent(Exception):
    """An `AdaptedEnv` raises this in place of a step that the budget cannot pay for. Catch it round the training."""


class Adapter:
    """The glue for another library's algorithm.

    `env` makes a lesson's environment, and `actor` plays what was learned in it.
    """

    def __init__(self, options: AdapterOptions, encoder: Encoder | None) -> None:
        if encoder is None and options.input in ("features", "embedding"):
            raise DellError(f"learner.input={options.input} needs an encoder. Name one with --encoder.")
        self.options, self.perception = options, None
        if encoder is not None and options.input != "frames":
            embedding = options.input == "embedding"
            view = View() if encoder.tracks_motion and not embedding else ChangeView()
            self.perception = Perception(encoder, view, embedding)
        self.full_screen = self.perception is not None and self.perception.full_screen

    def env(self, request: LearnRequest) -> "AdaptedEnv":
        """Features are first fitted to some random play, which counts against the budget."""
        rollout, fitted = Rollout(request, self.options), {"actions": torch.tensor(request.actions)}
        if self.perception:
            fitted |= with_scale(*self.perception.fit(rollout.warm_up(WARM_UP), request.initial))
        return AdaptedEnv(rollout, fitted, self._stream(fitted), *self.spaces(fitted))

    def blank(self) -> Tensors:
        """What stands for `AdaptedEnv.fitted` in an untrained policy."""
        fitted = with_scale(*self.perception.fit(blank_play())) if self.perception else {}
        return fitted | {"actions": torch.arange(18)}

    def spaces(self, policy: Tensors) -> tuple[Box, Discrete]:
        """Of one environment's observations and actions. Only the game's own actions are numbered."""
        frames = Box(0, 255, (STACK, 84, 84), np.uint8)
        observations = Box(-np.inf, np.inf, policy["mean"].shape, np.float32) if self.perception else frames
        return observations, Discrete(len(policy["actions"]))

    def actor(self, policy: Tensors, logits: Callable[[Tensor], Tensor], seed: int) -> Actor:
        """`policy` holds what was in `fitted`. `logits` maps a batch of observations to (N, the game's actions)."""
        observe = self._stream(policy)

        def joystick(frames: Tensor, reset: Tensor) -> Tensor:
            own = logits(observe(frames, reset)).float().cpu()
            return torch.full((len(own), 18), MASKED).index_copy(1, policy["actions"], own.clamp(min=MASKED / 2))

        return sampling_actor(joystick, self.options.repeat, seed)

    def _stream(self, fitted: Tensors) -> Stream:
        if self.perception is None:
            return stacking("cpu")
        fitted = load_policy(fitted, self.perception.encoder.device)
        return standardising(self.perception.stream(fitted), fitted)


class AdaptedEnv(VectorEnv):
    """A lesson's environment in the form that another library's algorithm expects.

    Rewards are clipped to their sign, and a lost life is an end. Store `fitted` with the policy.

    After an end, `final_obs` is the observation that the last action was chosen from.
    """

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(
        self, rollout: Rollout, fitted: Tensors, observe: Stream, observations: Box, actions: Discrete
    ) -> None:
        self.rollout, self.fitted, self.observe, self.num_envs = rollout, fitted, observe, len(rollout.frames)
        self.single_observation_space, self.observation_space = observations, batch_space(observations, self.num_envs)
        self.single_action_space, self.action_space = actions, batch_space(actions, self.num_envs)

    @property
    def steps_left(self) -> int:
        """As another library counts them: decisions, summed over the environments."""
        return self.rollout.decisions_left * self.num_envs

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        """The games go on where they are, since the harness has already seeded and reset them."""
        return self._look(torch.ones_like(self.rollout.reset)), {}

    def step(self, actions: Any) -> tuple:
        if not self.steps_left:
            raise BudgetSpent
        outcome = self.rollout.step(self.fitted["actions"][torch.as_tensor(actions).long()])
        rewards, terminated, truncated = (each.numpy() for each in outcome)
        info = {"final_obs": self._seen, "_final_obs": terminated | truncated}
        return self._look(self.rollout.reset), rewards, terminated, truncated, info

    @torch.no_grad()
    def _look(self, reset: Tensor) -> np.ndarray:
        self._seen = self.observe(self.rollout.frames, reset).cpu().numpy()
        return self._seen
