"""A linear layer over inputs that are mostly zero. Dense products would cost several times as much."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dellcli.rl.player.coding import WORD
from dellcli.rl.player.kernels import kernel

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]  # where each row starts, then its columns and their values


@kernel
def _compress(codes: np.ndarray) -> Arrays:
    """Whether a code is zero cannot be predicted, so it moves a count on, and takes no branch."""
    words = codes.view(np.uint64)
    room = WORD * np.count_nonzero(words) + 1
    starts = np.zeros(len(codes) + 1, np.int32)
    columns = np.empty(room, np.int32)
    values = np.empty(room, np.float32)
    in_use = np.empty(words.shape[1] + 1, np.uint32)
    count = np.uint64(0)
    for row in range(len(codes)):
        found = np.uint64(0)
        for word in range(words.shape[1]):
            in_use[found] = word
            found += np.uint64(words[row, word] != 0)
        for word in in_use[:found]:
            for byte in range(WORD):
                column = np.uint64(WORD * word + byte)
                columns[count] = column
                values[count] = codes[row, column]
                count += np.uint64(codes[row, column] != 0)
        starts[row + 1] = count
    return starts, columns[:count], values[:count]


@kernel
def _choose(arrays: Arrays, rows: np.ndarray) -> Arrays:
    starts, columns, values = arrays
    new_starts = np.zeros(len(rows) + 1, np.int32)
    for n, row in enumerate(rows):
        new_starts[n + 1] = new_starts[n] + starts[row + 1] - starts[row]
    new_columns = np.empty(new_starts[-1], np.int32)
    new_values = np.empty(new_starts[-1], np.float32)
    for n, row in enumerate(rows):
        old, new = np.uint64(starts[row]), np.uint64(new_starts[n])
        for at in range(np.uint64(starts[row + 1] - starts[row])):
            new_columns[new + at] = columns[old + at]
            new_values[new + at] = values[old + at]
    return new_starts, new_columns, new_values


@kernel
def _transposed(arrays: Arrays, last_row: np.ndarray) -> Arrays:
    """With a dense row put under the others first."""
    starts, columns, values = arrays
    rows = len(starts) - 1
    counts = np.ones(len(last_row), np.int32)
    for column in columns:
        counts[np.uint64(column)] += 1
    new_starts = np.zeros(len(last_row) + 1, np.int32)
    new_starts[1:] = np.cumsum(counts)
    new_columns = np.empty(new_starts[-1], np.int32)
    new_values = np.empty(new_starts[-1], np.float32)
    places = new_starts[:-1].astype(np.uint64)
    for row in range(rows):
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = np.uint64(columns[at])
            place = places[column]
            new_columns[place] = row
            new_values[place] = values[at]
            places[column] = place + np.uint64(1)
    for column, place in enumerate(places):
        new_columns[place] = rows
        new_values[place] = last_row[column]
    return new_starts, new_columns, new_values


def _product(arrays: Arrays, dense: Tensor) -> Tensor:
    starts, columns, values = map(torch.from_numpy, arrays)
    return F.embedding_bag(columns, dense, starts, mode="sum", per_sample_weights=values, include_last_offset=True)


@dataclass(frozen=True)
class SparseCodes:
    """Some rows of an int8 matrix. Indexing chooses rows, and copies none."""

    arrays: Arrays
    rows: np.ndarray
    width: int

    @classmethod
    def of(cls, codes: Tensor) -> "SparseCodes":
        """From int8 (N, inputs), where the inputs are a multiple of WORD."""
        return cls(_compress(codes.contiguous().numpy()), np.arange(len(codes)), codes.shape[1])

    def __getitem__(self, rows: Tensor) -> "SparseCodes":
        return SparseCodes(self.arrays, self.rows[rows.numpy()], self.width)

    def __len__(self) -> int:
        return len(self.rows)

    def chosen(self) -> Arrays:
        return _choose(self.arrays, self.rows)

    def float(self) -> Tensor:
        """The same rows, dense."""
        starts, columns, values = self.chosen()
        dense = np.zeros((len(self), self.width), np.float32)
        dense[np.arange(len(self)).repeat(np.diff(starts)), columns] = values
        return torch.from_numpy(dense)


def centred_product(codes: Tensor | SparseCodes, centre: Tensor, weight: Tensor) -> Tensor:
    """(codes - centre) @ weight. Sparse codes are not made dense."""
    if isinstance(codes, SparseCodes):
        return _CentredProduct.apply(codes.chosen(), centre, weight)
    return (codes - centre) @ weight


class _CentredProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, arrays: Arrays, centre: Tensor, weight: Tensor) -> Tensor:
        ctx.arrays = arrays
        ctx.centre = centre
        return _product(arrays, weight.detach().contiguous()).sub_(centre @ weight)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[None, None, Tensor]:
        """The centre counts as one more row, so that the gradient is written in one pass."""
        rows = torch.cat([upstream, -upstream.sum(0, keepdim=True)])
        return None, None, _product(_transposed(ctx.arrays, ctx.centre.contiguous().numpy()), rows)
