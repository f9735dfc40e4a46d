"""The way from frames to a policy's inputs: an encoder, then a view."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from dellcli.interfaces import Encoder, Stream, Tensors
from dellcli.rl.rollout import Rollout
from dellcli.rl.views import View

WARM_UP = 128  # decisions in each environment, and at most a quarter of the budget
CHANGE_ACTION = 0.3


@dataclass(frozen=True)
class Perception:
    encoder: Encoder
    view: View
    embedding: bool = False  # whether to read the encoder's embedding in place of its features

    @torch.no_grad()
    def warm_up(self, rollout: Rollout, choices: tuple[int, ...]) -> tuple[Tensors, Tensor]:
        """Play at random, holding each action for a while, and `fit` to what was seen."""
        options, actions = torch.tensor(choices), torch.zeros(len(rollout.frames), dtype=torch.long)
        steps = []
        for step in range(max(min(WARM_UP, rollout.decisions_left // 4), 2)):
            fresh = options[torch.randint(len(options), actions.shape)]
            actions = torch.where(torch.rand(actions.shape) < (CHANGE_ACTION if step else 1), fresh, actions)
            rollout.step(actions)
            steps.append((rollout.frames, rollout.reset | (step == 0), actions))
        return self.fit(*map(torch.stack, zip(*steps, strict=True)))

    @torch.no_grad()
    def fit(self, frames: Tensor, reset: Tensor, actions: Tensor) -> tuple[Tensors, Tensor]:
        """From (T, N, ...) of each: what to store with the policy, and the inputs (T - 1, N, inputs) that it gives."""
        features = torch.stack(list(map(self._features(), frames, reset)))
        # Rounded now, so that training sees what will be stored.
        fitted = {name: tensor.half().float() for name, tensor in self.view.fit(features, actions).items()}
        prepared = (self.view.prepare(fitted, each) for each in features)
        return fitted, torch.stack([self.view.inputs(fitted, now, before) for before, now in pairwise(prepared)])

    def stream(self, fitted: Tensors) -> Stream:
        """Inputs for one vector of environments, float32 (N, inputs)."""
        encode = self._features()
        before: Tensor | None = None

        def observe(frames: Tensor, reset: Tensor) -> Tensor:
            nonlocal before
            now = self.view.prepare(fitted, encode(frames, reset))
            if before is None:
                before = now
            elif reset.any():
                before = torch.where(reset.to(now.device).view(-1, *[1] * (now.dim() - 1)), now, before)
            inputs, before = self.view.inputs(fitted, now, before), now
            return inputs

        return observe

    def _features(self) -> Stream:
        device = self.encoder.device
        if self.embedding:
            return lambda frames, reset: self.encoder.embed(frames.to(device))
        stream = self.encoder.stream()
        return lambda frames, reset: stream(frames.to(device), reset.to(device))
