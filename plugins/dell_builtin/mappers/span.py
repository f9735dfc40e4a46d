"""CEC, with a sharper test for "unknown"."""

import torch
from torch import Tensor

from dell_builtin.mappers.cec import Cec
from dellcli.interfaces import MapperTraining

SHRINKAGE = 0.03  # of the support's variance: directions with less count only in part
INDIFFERENCE = 1.0  # how much the directions in which screenshots differ from frames are shrunk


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

    @torch.no_grad()
    def _fit_whitening(self, request: MapperTraining) -> None:
        """Then shrink each direction by how much crops, scaling, compression and gamma move an embedding along it."""
        super()._fit_whitening(request)
        if request.distorted is not None:
            moves = (self.whiten(request.distorted) - self.whiten(request.embeddings[:, 0])).flatten(0, 1).double()
            variances, axes = torch.linalg.eigh(moves.T @ moves)
            shrink = (axes / (1 + INDIFFERENCE * variances / (variances.mean() + 1e-12)).sqrt() @ axes.T).float()
            self.whiten.weight.copy_(shrink @ self.whiten.weight)
            self.whiten.bias.copy_(shrink @ self.whiten.bias)
