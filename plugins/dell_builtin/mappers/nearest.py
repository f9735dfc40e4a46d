"""The mapper that needs no training."""

import torch
from torch import Tensor

from dellcli.interfaces import Mapper


class Nearest(Mapper):
    def scores(self, embeddings: Tensor) -> Tensor:
        distances = torch.cdist(embeddings, self.support.flatten(0, 1))
        return -distances.unflatten(1, self.support.shape[:2]).amin(2)
