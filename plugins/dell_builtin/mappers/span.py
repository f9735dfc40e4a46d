"""CEC, with a sharper test for "unknown"."""

import torch
from torch import Tensor

from dell_builtin.mappers.cec import Cec

SHRINKAGE = 0.03  # of the support's variance: directions with less count only in part


class SpanCec(Cec):
    """A frame is familiar if it is near some blend of the support embeddings, not only near one of them.

    Their mean stands for the game's background, and their differences for the ways in which its screen varies.
    """

    shots = 16

    def familiarity(self, embeddings: Tensor, task: int) -> Tensor:
        centre = self.support[task].mean(0)
        support, offsets = self.support[task] - centre, self.project(embeddings) - centre
        gram, along = support @ support.T, support @ offsets.T
        ridge = (SHRINKAGE * gram.diagonal().mean() + 1e-3) * torch.eye(len(gram))
        explained = (along * torch.linalg.solve(gram + ridge, along)).sum(0)
        return -((offsets.square().sum(1) - explained).clamp(min=0) / self.width + 1e-4).log() / 2
