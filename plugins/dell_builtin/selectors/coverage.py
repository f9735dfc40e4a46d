"""Selectors that choose with care, from a uniform sample of bounded size."""

import torch
from torch import Tensor

from dell_builtin.selectors.reservoir import RandomSelector

POOL = 512
OUTLIERS = 0.1


class Herding(RandomSelector):
    """Kernel herding (Chen et al., 2010): each choice is where those before it most under-represent the pool."""

    capacity = POOL

    def select(self) -> Tensor:
        distances = torch.cdist(self.pool, self.pool)
        kernel = (-distances / distances.median().clamp(min=1e-6)).exp()
        chosen: list[int] = []
        for count in range(self.shots):
            chosen.append(int((kernel.mean(1) - kernel[:, chosen].sum(1) / (count + 1)).argmax()))
        return self.pool[chosen]


class KCentre(RandomSelector):
    """Greedy k-centre with outliers: each choice most shrinks the radius that covers nine tenths of the pool."""

    capacity = POOL

    def select(self) -> Tensor:
        distances = torch.cdist(self.pool, self.pool)
        nearest, chosen = distances.amax(0), []
        for _ in range(self.shots):
            after = torch.minimum(distances, nearest)
            chosen.append(int((after.quantile(1 - OUTLIERS, dim=1) + 0.1 * after.mean(1)).argmin()))
            nearest = after[chosen[-1]]
        return self.pool[chosen]
