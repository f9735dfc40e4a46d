"""A network's inputs as *codes* of one byte each, which is how a replay keeps them and how the network reads them.

The state comes first, with the last action. If the encoder looks ahead, a block for each direction follows.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dellcli.rl.player.joystick import DIRECTION_OF, DIRECTIONS
from dellcli.rl.player.kernels import kernel
from dellcli.rl.player.policy import Coding

LEVELS = 8  # of a code, to a deviation of its input
FULL = 127  # the code of a look-ahead's measure of 1
WORD = 8  # codes in a uint64. The state's codes fill whole words, so that runs of zeros are quick to cross


def _turns() -> np.ndarray:
    agreement = DIRECTIONS[DIRECTION_OF] @ DIRECTIONS.T / 2
    same = DIRECTION_OF[:, None] == np.arange(len(DIRECTIONS))
    return np.stack([agreement.clip(min=0), (-agreement).clip(min=0), same], 2).astype(np.float32)


# (18, 9, 3), by the last action: how far each direction goes on that way, how far it turns back, and if it is the same.
TURNS = _turns()


def measures_in(coding: Coding) -> int:
    """How many of each direction's codes are the encoder's measures. The turns follow them."""
    return max(coding.look_ahead - TURNS.shape[2], 0)


class Coder:
    """For one game. `fitted` may hold torch's tensors or NumPy's arrays."""

    def __init__(self, fitted: Mapping[str, Any]) -> None:
        mean, self.look_ahead = Coding.read(fitted)
        scale = np.asarray(fitted["scale"], np.float32)
        mean = np.zeros_like(scale) if mean is None else np.asarray(mean, np.float32)
        self.scaling = np.stack([mean, LEVELS * np.reciprocal(scale)])

    def __call__(self, inputs: np.ndarray, last: np.ndarray) -> np.ndarray:
        """float32 (N, inputs) and the (N,) actions that led to them -> int8 (N, codes)."""
        return _codes(np.ascontiguousarray(inputs), np.ascontiguousarray(last), self.scaling, self.look_ahead)


@kernel
def _codes(inputs: np.ndarray, last: np.ndarray, scaling: np.ndarray, look_ahead: int) -> np.ndarray:
    mean, gain = scaling[0], scaling[1]
    codes = np.empty((len(inputs), len(mean) + len(DIRECTIONS) * look_ahead), np.int8)
    measures = max(look_ahead - TURNS.shape[2], 0)
    width = inputs.shape[1] - len(DIRECTIONS) * measures
    for row in range(len(inputs)):
        given, out = inputs[row], codes[row]
        for n in range(width):
            out[n] = _byte((given[n] - mean[n]) * gain[n])
        for n in range(width, len(mean)):
            out[n] = _byte((np.float32(n == width + last[row]) - mean[n]) * gain[n])
        for direction in range(len(DIRECTIONS)):
            measured = given[width + direction * measures :]
            block = out[len(mean) + direction * look_ahead :]
            for n in range(measures):
                block[n] = _byte(measured[n] * np.float32(FULL))
            for n in range(look_ahead - measures):
                block[measures + n] = _byte(TURNS[last[row], direction, n] * np.float32(FULL))
    return codes


@kernel
def in_use(codes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Where some codes are not zero, as the start of `places`. A branch for each could not be predicted."""
    count = np.uint64(0)
    for n in range(len(codes)):
        places[count] = n
        count += np.uint64(codes[n] != 0)
    return places[:count]


@kernel
def _byte(value: np.float32) -> np.int8:
    return np.int8(min(max(np.rint(value), np.float32(-127)), np.float32(127)))
