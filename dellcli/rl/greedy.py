"""A stored Q-network's best actions, in one compiled pass. For one frame, torch would be mostly overhead."""

from typing import NamedTuple

import numpy as np
import torch

from dellcli.interfaces import Tensors
from dellcli.rl.coding import LEVELS
from dellcli.rl.policy import load_policy
from dellcli.rl.qnetwork import HEADS, QNetwork
from dellcli.rl.sparse import kernel


class Folded(NamedTuple):
    """The coding and the network as few arrays, since each one costs time to pass. H is the hidden size."""

    coding: np.ndarray  # (2, codes): what to take from an input, and what to multiply it by
    first: np.ndarray  # int8 (codes, H)
    second: np.ndarray  # (H, H), from input to output
    units: np.ndarray  # (7, H): the first layer's step, bias and norm, then the second's bias and norm
    head: np.ndarray  # (18, H + 1): the sum of the heads, with the bias and the mask last


@torch.no_grad()
def fold(policy: Tensors) -> Folded:
    held = load_policy(policy, "cpu")
    network = QNetwork(8, len(held["bias"]), held["mask"])  # for its constants
    head = torch.cat([held["head.weight"] * network.halves, held["head.bias"][:, None]], 1)
    head = network.parts.T @ head.unflatten(0, (HEADS, -1)).sum(0)
    head[:, -1] += held["mask"]
    names = ("bias", "norm.weight", "norm.bias", "second.0.bias", "second.1.weight", "second.1.bias")
    units = torch.stack([held["step"].exp2(), *map(held.__getitem__, names)])
    coding = torch.stack([held.get("mean", torch.zeros_like(held["scale"])), LEVELS / held["scale"]])
    arrays = coding, held["weight"], held["second.0.weight"].T, units, head
    return Folded(*(each.contiguous().numpy() for each in arrays))


@kernel
def _norm_relu(sums: np.ndarray, scale: np.ndarray, shift: np.ndarray) -> np.ndarray:
    normal = (sums - np.float32(sums.mean())) / np.float32(np.sqrt(sums.var() + 1e-5))
    return np.maximum(normal * scale + shift, np.float32(0))


@kernel
def greedy_actions(
    coding: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    units: np.ndarray,
    head: np.ndarray,
    inputs: np.ndarray,
    last: np.ndarray,
) -> np.ndarray:
    """As `encode` and `QNetwork` would choose, from float32 (N, inputs) and the (N,) actions that led to them."""
    size, width = len(second), inputs.shape[1]
    actions, codes = np.empty(len(inputs), np.int64), np.empty(len(first), np.float32)
    for row in range(len(inputs)):
        codes[width:] = 0
        codes[width + last[row]] = 1
        for n in range(width):
            codes[n] = inputs[row, n]
        for n in range(len(codes)):
            codes[n] = min(max(np.rint((codes[n] - coding[0, n]) * coding[1, n]), np.float32(-127)), np.float32(127))
        sums = np.zeros(size, np.int32)
        for n in range(len(codes)):
            if codes[n]:
                code, weights = np.int16(codes[n]), first[n]
                for unit in range(size):
                    sums[unit] += np.int16(code * weights[unit])
        hidden = _norm_relu(sums.astype(np.float32) * units[0] + units[1], units[2], units[3])
        further = units[4].copy()
        for n in range(size):
            for unit in range(size):
                further[unit] += hidden[n] * second[n, unit]
        hidden += _norm_relu(further, units[5], units[6])
        values = head[:, size].copy()
        for action in range(len(values)):
            for unit in range(size):
                values[action] += head[action, unit] * hidden[unit]
        actions[row] = values.argmax()
    return actions
