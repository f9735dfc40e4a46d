"""A stored `mlp` network's action values, in one compiled pass. For one frame, torch would be mostly overhead."""

from collections.abc import Mapping

import numpy as np

from dellcli.rl.player.coding import Coder, in_use
from dellcli.rl.player.joystick import FACTORS
from dellcli.rl.player.kernels import kernel

Arrays = Mapping[str, np.ndarray]

HEADS = 4
OUTPUT_SCALE = 0.2


def output_factors(mask: np.ndarray) -> np.ndarray:
    """float32 (outputs, 18): from a duelling head's outputs to action values. The last output is the state's value."""
    advantages = np.hstack([FACTORS, 0.5 * np.eye(18, dtype=np.float32)])
    centred = advantages - advantages[mask == 0].mean(0)
    return np.float32(OUTPUT_SCALE) * np.hstack([centred, np.ones((18, 1), np.float32)]).T


def head_halves(units: int, outputs: int) -> np.ndarray:
    """float32 (HEADS * outputs, units): 2 for the half of the units that each head reads, and 0 for the rest."""
    halves = np.arange(units) >> np.arange(HEADS)[:, None] & 1
    return (2 * halves).repeat(outputs, 0).astype(np.float32)


def floats(policy: Arrays, *names: str) -> list[np.ndarray]:
    return [np.asarray(policy[name], np.float32) for name in names]


class MlpPass:
    """Holds the layers as few arrays, since each one costs time to pass to a kernel."""

    version = 1  # of the network
    portable = True  # it can be pickled, and needs nothing but DeLL where it arrives

    def __init__(self, policy: Arrays) -> None:
        mask, step = floats(policy, "mask", "step")
        self.encode = Coder(policy)
        self.first = np.ascontiguousarray(policy["weight"])
        self.second = np.ascontiguousarray(policy["second.0.weight"].T, np.float32)
        vectors = floats(
            policy, "bias", "norm.weight", "norm.bias", "second.0.bias", "second.1.weight", "second.1.bias"
        )
        self.units = np.stack([np.exp2(step), *vectors])

        weight, bias = floats(policy, "head.weight", "head.bias")
        factors = output_factors(mask)
        heads = np.column_stack([weight * head_halves(len(step), len(factors)), bias])
        self.head = factors.T @ heads.reshape(HEADS, len(factors), -1).mean(0)  # (18, units + 1), with the bias last
        self.head[:, -1] += mask

    def __call__(self, inputs: np.ndarray, last: np.ndarray) -> np.ndarray:
        """float32 (N, inputs) and the (N,) actions that led to them -> (N, 18), the mean of the heads."""
        return self.of_codes(self.encode(inputs, last))

    def of_codes(self, codes: np.ndarray) -> np.ndarray:
        return head_values(self.head, self.hidden(codes))

    def hidden(self, codes: np.ndarray) -> np.ndarray:
        return _hidden(self.first, self.second, self.units, codes)


@kernel
def _norm_relu(sums: np.ndarray, scale: np.ndarray, shift: np.ndarray) -> np.ndarray:
    normal = (sums - np.float32(sums.mean())) / np.float32(np.sqrt(sums.var() + 1e-5))
    return np.maximum(normal * scale + shift, np.float32(0))


@kernel
def _hidden(first: np.ndarray, second: np.ndarray, units: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The rows of `units` are the first layer's step, bias and norm, then the second's bias and norm."""
    size = len(second)
    outputs = np.empty((len(codes), size), np.float32)
    places = np.empty(len(first), np.uint32)
    for row in range(len(codes)):
        sums = np.zeros(size, np.int32)
        for n in in_use(codes[row, : len(first)], places):
            code = np.int16(codes[row, n])
            for unit in range(size):
                sums[unit] += np.int16(code * first[n, unit])
        hidden = _norm_relu(sums.astype(np.float32) * units[0] + units[1], units[2], units[3])
        further = units[4].copy()
        for n in range(size):
            for unit in range(size):
                further[unit] += hidden[n] * second[n, unit]
        further = _norm_relu(further, units[5], units[6])
        for unit in range(size):
            outputs[row, unit] = hidden[unit] + further[unit]
    return outputs


@kernel
def head_values(head: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """A linear layer, with its bias in the last column. BLAS would wake its threads for so small a product."""
    values = np.empty((len(hidden), len(head)), np.float32)
    for row in range(len(hidden)):
        for output in range(len(head)):
            value = head[output, -1]
            for unit in range(hidden.shape[1]):
                value += head[output, unit] * hidden[row, unit]
            values[row, output] = value
    return values
