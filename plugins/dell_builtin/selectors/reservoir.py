"""Uniform sampling from a stream."""

import torch
from torch import Tensor

from dellcli import Options
from dellcli.interfaces import Selector


class RandomSelector(Selector):
    """Every embedding draws a lot, and those with the lowest are kept."""

    capacity = 0  # how many to hold, if more than the shots

    def __init__(self, options: Options, shots: int, seed: int) -> None:
        super().__init__(options, shots, seed)
        self.pool, self.lots = torch.empty(0), torch.empty(0, dtype=torch.float64)

    def observe(self, embeddings: Tensor) -> None:
        lots = torch.cat([self.lots, torch.from_numpy(self.rng.random(len(embeddings)))])
        kept = lots.argsort()[: max(self.capacity, self.shots)]
        self.pool, self.lots = torch.cat([self.pool, embeddings])[kept], lots[kept]

    def select(self) -> Tensor:
        return self.pool[torch.arange(self.shots) % len(self.pool)]
