"""A bounded replay of a lesson's decisions."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dellcli.rl.player.coding import WORD
from dellcli.rl.player.kernels import kernel

SEGMENT = 32  # decisions that are replayed together
BLOCK = 64  # words, one for each bit of a word


class Segments(NamedTuple):
    """K stretches of T consecutive decisions, (K, T) each. `codes` is int8 (K, T + 1, inputs)."""

    codes: Tensor
    actions: Tensor
    points: Tensor  # raw rewards
    terminated: Tensor  # a life or the game was lost
    truncated: Tensor  # time ran out


class Replay:
    """A ring of the latest states of N environments, each with the decision that led to it."""

    def __init__(self, envs: int, inputs: int, length: int) -> None:
        self.inputs = inputs
        self.length = length
        self.added = 0
        self.states = np.empty((envs, length), object)  # as `_packed` gives them
        self.actions = torch.zeros(envs, length, dtype=torch.long)
        self.points = torch.zeros(envs, length)
        self.terminated = torch.zeros(envs, length, dtype=torch.bool)
        self.truncated = torch.zeros(envs, length, dtype=torch.bool)

    def add(self, codes: Tensor, actions: Tensor, points: Tensor, terminated: Tensor, truncated: Tensor) -> None:
        at = self.added % self.length
        padded = np.zeros((len(codes), WORD * _words_for(self.inputs)), np.int8)
        padded[:, : self.inputs] = codes.numpy()
        for env, words in enumerate(padded.view(np.uint64)):
            self.states[env, at] = _packed(words).copy()
        self.actions[:, at] = actions
        self.points[:, at] = points
        self.terminated[:, at] = terminated
        self.truncated[:, at] = truncated
        self.added += 1

    def sample(self, count: int, decisions: int, rng: np.random.Generator) -> Segments:
        """Segments are shorter than `decisions` only while the replay is."""
        held = min(self.added, self.length)
        decisions = min(decisions, held - 1)
        starts = self.added - held + rng.integers(held - decisions, size=(count, 1))
        envs = rng.integers(len(self.states), size=(count, 1))
        at = envs * self.length + (starts + np.arange(decisions + 1)) % self.length
        codes = np.empty((at.size, self.inputs), np.int8)
        _unpack(np.concatenate(self.states.take(at.ravel()).tolist()), codes)
        outcomes = (self.actions, self.points, self.terminated, self.truncated)
        led_here = torch.from_numpy(at[:, 1:])
        return Segments(torch.from_numpy(codes).unflatten(0, at.shape), *(each.take(led_here) for each in outcomes))


@kernel
def _words_for(inputs: int) -> int:
    return (inputs + WORD - 1) // WORD


@kernel
def _packed(words: np.ndarray) -> np.ndarray:
    """Most of a state's words are zero. Before each BLOCK of them stands one whose bits say which are not, and kept."""
    packed = np.zeros(len(words) + len(words) // BLOCK + 2, np.uint64)
    end = 0
    for first in range(0, len(words), BLOCK):
        header = end
        end += 1
        for bit, word in enumerate(words[first : first + BLOCK]):
            packed[header] |= np.uint64(word != 0) << np.uint64(bit)
            packed[end] = word
            end += word != 0
    return packed[: end + 1]  # the spare word lets `_unpack` read one ahead


@kernel
def _unpack(packed: np.ndarray, codes: np.ndarray) -> None:
    """Fill `codes`, int8 (states, inputs), from packed states that lie end to end."""
    one = np.uint64(1)
    words = np.empty(_words_for(codes.shape[1]), np.uint64)
    state = words.view(np.int8)
    at = np.uint64(0)
    for row in range(len(codes)):
        for first in range(0, len(words), BLOCK):
            bits = packed[at]
            at += one
            for place in range(np.uint64(first), np.uint64(min(first + BLOCK, len(words)))):
                words[place] = packed[at] * (bits & one)
                at += bits & one
                bits >>= one
        at += one
        for n in range(codes.shape[1]):
            codes[row, n] = state[n]
