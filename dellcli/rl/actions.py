"""The 18 joystick actions, and choosing among them."""

import numpy as np
import torch
from torch import Tensor

from dellcli.errors import DellError
from dellcli.interfaces import Actor, Stream
from dellcli.rl.player import joystick

STICK = torch.from_numpy(joystick.DIRECTIONS[joystick.DIRECTION_OF])  # (18, 2): right and down
FACTORS = torch.from_numpy(joystick.FACTORS)

MASKED = -1e4  # the logit of an action that the game does not use


def sample(logits: Tensor, generator: torch.Generator | None = None) -> Tensor:
    if not logits.isfinite().all():
        raise DellError("The policy's outputs are no longer finite. Try a lower learner.lr.")
    return torch.multinomial(logits.softmax(1).cpu(), 1, generator=generator)[:, 0]


def action_mask(actions: tuple[int, ...]) -> Tensor:
    """The logits that rule out the actions which a game does not use: float (18,), to be added."""
    return torch.full((18,), MASKED).index_fill(0, torch.tensor(actions), 0)


def repeating(decide: Stream, repeat: int) -> Actor:
    """An actor that asks `decide` for actions, (N,), every `repeat` steps, as in training."""
    actions, began, step = np.zeros(0, int), np.zeros(1, bool), 0

    @torch.inference_mode()
    def act(frames: np.ndarray, reset: np.ndarray) -> np.ndarray:
        nonlocal actions, began, step
        began = began | reset
        if step % repeat == 0:
            actions = decide(torch.from_numpy(frames), torch.from_numpy(began)).numpy()
            began = np.zeros_like(reset)
        step += 1
        return actions.copy()

    return act


def sampling_actor(logits: Stream, repeat: int, seed: int) -> Actor:
    """As `repeating`, with each decision drawn from logits, (N, 18)."""
    generator = torch.Generator().manual_seed(seed)
    return repeating(lambda frames, reset: sample(logits(frames, reset), generator), repeat)
