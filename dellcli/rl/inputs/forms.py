"""Two usual forms of a network's inputs: a stack of frames, and standardised features."""

import torch
from torch import Tensor

from dellcli.interfaces import Stream, Tensors

STACK = 4  # the frames in a stack
LIMIT = 8.0  # in deviations


def stacking(device: str) -> Stream:
    """Frames -> uint8 (N, STACK, 84, 84), the latest last. Those from before an episode's start are black."""
    stacks = torch.zeros(1, STACK, 84, 84, dtype=torch.uint8, device=device)

    def observe(frames: Tensor, reset: Tensor) -> Tensor:
        nonlocal stacks
        earlier = stacks[:, 1:] * ~reset.to(device)[:, None, None, None]
        stacks = torch.cat([earlier, frames.to(device)[:, None]], 1)
        return stacks

    return observe


def with_scale(fitted: Tensors, inputs: Tensor) -> Tensors:
    """Add the mean and the scale of a warm-up's inputs, (T, N, inputs), to what `Perception.fit` gave."""
    inputs = inputs.flatten(0, 1)
    deviation = inputs.std(0)
    scale = deviation + deviation.mean() + 1e-3  # what hardly varies is not blown up into noise
    return fitted | {"mean": inputs.mean(0).half().float(), "scale": scale.half().float()}


def standardising(stream: Stream, fitted: Tensors) -> Stream:
    return lambda frames, reset: ((stream(frames, reset) - fitted["mean"]) / fitted["scale"]).clamp(-LIMIT, LIMIT)
