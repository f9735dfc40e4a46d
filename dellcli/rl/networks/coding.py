"""Fitting a game's codes, which `player/coding.py` defines, and the forms in which torch multiplies them."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dellcli.interfaces import Tensors
from dellcli.rl.networks.sparse import SparseCodes
from dellcli.rl.player.coding import WORD, Coder, measures_in
from dellcli.rl.player.kernels import kernel
from dellcli.rl.player.policy import MEAN, Coding

SPARSE = 0.25  # the largest share of inputs that may be in use for the sparse kernels to win
DIRECTIONS = 9


@dataclass(frozen=True)
class LookAheadCodes:
    state: Tensor | SparseCodes
    ahead: Tensor  # int8 (N, 9, codes)

    def __getitem__(self, rows: Tensor) -> "LookAheadCodes":
        return LookAheadCodes(self.state[rows], self.ahead.index_select(0, rows))

    def __len__(self) -> int:
        return len(self.ahead)

    def float(self) -> Tensor:
        return torch.cat([self.state.float(), self.ahead.flatten(1).float()], 1)


Codes = Tensor | SparseCodes | LookAheadCodes


def code_count(fitted: Tensors) -> int:
    return len(fitted["scale"]) + DIRECTIONS * Coding.read(fitted).look_ahead


def fit_coding(fitted: Tensors, inputs: Tensor, actions: Tensor) -> Tensors:
    """Dense inputs are centred here. Sparse ones keep their zeros, and the network centres them."""
    state = inputs.cpu()[:, : inputs.shape[1] - DIRECTIONS * measures_in(Coding.read(fitted))]
    parts = state, _last_actions(actions, state.shape[1])
    deviation = torch.cat([part.std(0) for part in parts])
    coding = {"scale": deviation + 2 * deviation.mean() + 1e-3}  # what hardly varies is not blown up into noise
    if np.count_nonzero(state.numpy()) >= SPARSE * state.numel():
        coding[MEAN] = torch.cat([part.mean(0) for part in parts])
    return {name: each.half().float() for name, each in coding.items()}


def encode(fitted: Tensors, inputs: Tensor, actions: Tensor) -> Tensor:
    """float (N, inputs) and the (N,) actions that led to them -> int8 (N, codes)."""
    return torch.from_numpy(Coder(fitted)(inputs.cpu().float().numpy(), actions.numpy()))


def unpack(fitted: Tensors, codes: Tensor) -> Codes:
    """Put int8 codes, (N, codes), into the form in which they are quickest to multiply."""
    mean, per_direction = Coding.read(fitted)
    width = codes.shape[1] - DIRECTIONS * per_direction
    state = SparseCodes.of(codes[:, :width]) if mean is None else codes[:, :width].float()
    return (
        LookAheadCodes(state, codes[:, width:].unflatten(1, (DIRECTIONS, -1)).contiguous()) if per_direction else state
    )


def split(codes: Codes, per_direction: int) -> tuple[Tensor | SparseCodes, Tensor]:
    """The state and the look-ahead, (N, 9, codes), of codes that are unpacked or dense."""
    if isinstance(codes, LookAheadCodes):
        return codes.state, codes.ahead
    if isinstance(codes, SparseCodes):
        return codes, torch.empty(len(codes), DIRECTIONS, 0)
    width = codes.shape[1] - DIRECTIONS * per_direction
    return codes[:, :width], codes[:, width:].unflatten(1, (DIRECTIONS, per_direction))


def in_directions(ahead: Tensor, directions: Tensor) -> Tensor:
    """(N, 9, codes) -> float32 (directions, N, codes)."""
    if ahead.dtype == torch.int8 and ahead.is_cpu:
        return torch.from_numpy(_in_directions(ahead.contiguous().numpy(), directions.numpy()))
    return ahead.transpose(0, 1)[directions].float()


@kernel
def _in_directions(ahead: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """torch takes two passes for this, and each is slower."""
    chosen = np.empty((len(directions), len(ahead), ahead.shape[2]), np.float32)
    for place, direction in enumerate(directions):
        for row in range(len(ahead)):
            for n in range(ahead.shape[2]):
                chosen[place, row, n] = ahead[row, direction, n]
    return chosen


def _last_actions(actions: Tensor, width: int) -> Tensor:
    """They are inputs, since sticky actions repeat them and some games want the button let go.

    They follow the `width` others, and are padded to the end of a word.
    """
    return F.one_hot(actions, WORD * math.ceil((width + 18) / WORD) - width).float()
