"""An encoder with no weights."""

import torch
from torch import Tensor
from torch.nn import functional as F

from dell_example import PixelOptions
from dellcli.interfaces import Encoder


class Pixels(Encoder):
    def __init__(self, options: PixelOptions) -> None:
        super().__init__(options)
        self.embedding_size = options.side**2
        self.feature_shape = (2, options.side, options.side)

    def features(self, frames: Tensor) -> Tensor:
        """Each cell's brightest and darkest pixel, since an average would lose a bullet."""
        image = frames.unsqueeze(1) / 64
        return F.adaptive_max_pool2d(torch.cat([image, -image], 1), self.options.side)

    def embed(self, frames: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(frames / 255, self.options.side).flatten(1).sqrt()
