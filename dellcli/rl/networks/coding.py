"""A network's inputs as *codes* of one byte each, which is how a replay keeps them and how the network reads them.

The state comes first, with the last action. If the encoder looks ahead, a block for each direction follows.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dellcli.interfaces import Tensors
from dellcli.rl.networks.sparse import WORD, SparseCodes
from dellcli.rl.player.kernels import kernel
from dellcli.rl.player.lookahead import FULL, TURNS, measures_in
from dellcli.rl.player.mlp import LEVELS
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
    joined = _joined(state, actions)
    deviation = joined.std(0)
    coding = {"scale": deviation + 2 * deviation.mean() + 1e-3}  # what hardly varies is not blown up into noise
    if state.count_nonzero() >= SPARSE * state.numel():
        coding[MEAN] = joined.mean(0)
    return {name: each.half().float() for name, each in coding.items()}


def encode(fitted: Tensors, inputs: Tensor, actions: Tensor) -> Tensor:
    """float (N, inputs) and the (N,) actions that led to them -> int8 (N, codes)."""
    scale = fitted["scale"]
    coding = Coding.read(fitted)
    mean = torch.zeros_like(scale) if coding.mean is None else coding.mean
    given = inputs.cpu().float().contiguous().numpy()
    last = actions.contiguous().numpy()
    turns = TURNS[:, :, : coding.look_ahead].copy()
    return torch.from_numpy(
        _codes(given, last, mean.numpy(), (LEVELS / scale).numpy(), turns, code_count(fitted), FULL)
    )


@kernel
def _codes(
    inputs: np.ndarray, last: np.ndarray, mean: np.ndarray, gain: np.ndarray, turns: np.ndarray, count: int, full: int
) -> np.ndarray:
    """In torch this takes ten passes over the inputs. `turns` is (18, 9, 0) if nothing looks ahead."""
    codes = np.empty((len(inputs), count), np.int8)
    measures = (count - len(mean)) // DIRECTIONS - turns.shape[2]
    width = inputs.shape[1] - DIRECTIONS * measures
    for row in range(len(inputs)):
        given, out = inputs[row], codes[row]
        for n in range(width):
            out[n] = _byte((given[n] - mean[n]) * gain[n])
        for n in range(width, len(mean)):
            out[n] = _byte((np.float32(n == width + last[row]) - mean[n]) * gain[n])
        for direction in range(DIRECTIONS):
            block = out[len(mean) + direction * (measures + turns.shape[2]) :]
            for n in range(measures):
                block[n] = _byte(given[width + direction * measures + n] * np.float32(full))
            for n in range(turns.shape[2]):
                block[measures + n] = _byte(turns[last[row], direction, n] * np.float32(full))
    return codes


@kernel
def _byte(value: np.float32) -> np.int8:
    return np.int8(min(max(np.rint(value), np.float32(-127)), np.float32(127)))


def unpack(fitted: Tensors, codes: Tensor) -> Codes:
    """int8 (N, codes) -> the form in which they are quickest to multiply."""
    mean, per_direction = Coding.read(fitted)
    width = codes.shape[1] - DIRECTIONS * per_direction
    state = SparseCodes.of(codes[:, :width].contiguous()) if mean is None else codes[:, :width].float()
    return LookAheadCodes(state, codes[:, width:].unflatten(1, (DIRECTIONS, -1))) if per_direction else state


def split(codes: Codes, per_direction: int) -> tuple[Tensor | SparseCodes, Tensor]:
    """The state and the look-ahead, (N, 9, codes), of codes that are unpacked or dense."""
    if isinstance(codes, LookAheadCodes):
        return codes.state, codes.ahead
    if isinstance(codes, SparseCodes):
        return codes, torch.empty(len(codes), DIRECTIONS, 0)
    width = codes.shape[1] - DIRECTIONS * per_direction
    return codes[:, :width], codes[:, width:].unflatten(1, (DIRECTIONS, per_direction))


def _joined(inputs: Tensor, actions: Tensor) -> Tensor:
    """The last action is an input, since sticky actions repeat it and some games want the button let go."""
    width = inputs.shape[1]
    padded = WORD * math.ceil((width + 18) / WORD)  # sparse codes are searched a whole word at a time
    return F.pad(inputs, (0, padded - width)).scatter_(1, width + actions[:, None], 1.0)
