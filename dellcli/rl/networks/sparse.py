"""A linear layer over inputs that are mostly zero. Dense products would cost ten times as much."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dellcli.rl.player.coding import WORD
from dellcli.rl.player.kernels import kernel

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]  # where each row starts, then its columns and their values


@kernel
def _compress(codes: np.ndarray) -> Arrays:
    words, starts = codes.view(np.uint64), np.zeros(len(codes) + 1, np.int64)
    columns, values, count = np.empty(codes.size + 1, np.uint32), np.empty(codes.size + 1, np.int8), 0
    for row in range(len(codes)):
        for word in range(words.shape[1]):
            if words[row, word]:
                for column in range(WORD * word, WORD * (word + 1)):  # no branch, as it could not be predicted
                    columns[count], values[count] = column, codes[row, column]
                    count += codes[row, column] != 0
        starts[row + 1] = count
    return starts, columns[:count], values[:count]


@kernel
def _expand(arrays: Arrays, rows: np.ndarray, width: int) -> np.ndarray:
    starts, columns, values = arrays
    dense = np.zeros((len(rows), width), np.float32)
    for n, row in enumerate(rows):
        for at in range(starts[row], starts[row + 1]):
            dense[n, columns[at]] = values[at]
    return dense


@kernel
def _multiply(arrays: Arrays, rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
    starts, columns, values = arrays
    products = np.zeros((len(rows), weight.shape[1]), np.float32)
    for n, row in enumerate(rows):
        out, at, end = products[n], starts[row], starts[row + 1]
        while at + 4 <= end:  # four at a time, which saves loads and stores of the sum
            a, b, c, d = weight[columns[at]], weight[columns[at + 1]], weight[columns[at + 2]], weight[columns[at + 3]]
            p, q = np.float32(values[at]), np.float32(values[at + 1])
            r, s = np.float32(values[at + 2]), np.float32(values[at + 3])
            for unit in range(len(out)):
                out[unit] += p * a[unit] + q * b[unit] + r * c[unit] + s * d[unit]
            at += 4
        for rest in range(at, end):
            a, p = weight[columns[rest]], np.float32(values[rest])
            for unit in range(len(out)):
                out[unit] += p * a[unit]
    return products


@kernel
def _add_gradient(arrays: Arrays, rows: np.ndarray, upstream: np.ndarray, gradient: np.ndarray) -> None:
    starts, columns, values = arrays
    for n, row in enumerate(rows):
        given = upstream[n]
        for at in range(starts[row], starts[row + 1]):
            out, value = gradient[columns[at]], np.float32(values[at])
            for unit in range(len(given)):
                out[unit] += value * given[unit]


@dataclass(frozen=True)
class SparseCodes:
    """Some rows of an int8 matrix. Indexing chooses rows, and copies none."""

    arrays: Arrays
    rows: np.ndarray
    width: int

    @classmethod
    def of(cls, codes: Tensor) -> "SparseCodes":
        """From int8 (N, inputs), where the inputs are a multiple of WORD."""
        return cls(_compress(codes.numpy()), np.arange(len(codes)), codes.shape[1])

    def __getitem__(self, rows: Tensor) -> "SparseCodes":
        return SparseCodes(self.arrays, self.rows[rows.numpy()], self.width)

    def __len__(self) -> int:
        return len(self.rows)

    def float(self) -> Tensor:
        """The same rows, dense."""
        return torch.from_numpy(_expand(self.arrays, self.rows, self.width))


class CentredProduct(torch.autograd.Function):
    """(codes - centre) @ weight, without making the codes dense."""

    @staticmethod
    def forward(ctx: Any, codes: SparseCodes, centre: Tensor, weight: Tensor) -> Tensor:
        ctx.codes, ctx.centre = codes, centre
        return torch.from_numpy(_multiply(codes.arrays, codes.rows, weight.detach().numpy())) - centre @ weight

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[None, None, Tensor]:
        gradient = torch.outer(ctx.centre, -upstream.sum(0))
        _add_gradient(ctx.codes.arrays, ctx.codes.rows, upstream.contiguous().numpy(), gradient.numpy())
        return None, None, gradient
