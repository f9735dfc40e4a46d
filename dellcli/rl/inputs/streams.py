"""Streams on tensors and streams on arrays, each as the other."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dellcli.interfaces import Stream
from dellcli.rl.player.inputs import Inputs


@dataclass(frozen=True)
class TensorStream:
    """An encoder's stream, made from one that takes and gives flat NumPy arrays.

    That one may be pickled. With the plain view and the network `mlp` or `look-ahead`, each core then plays with a copy
    of it.
    """

    stream: Inputs
    device: torch.device | None = None  # of the features. By default it is that of the frames

    def __call__(self, frames: Tensor, reset: Tensor) -> Tensor:
        features = self.stream(frames.cpu().numpy(), reset.cpu().numpy())
        return torch.from_numpy(features).to(self.device or frames.device)


@dataclass(frozen=True)
class ArrayStream:
    """For a player."""

    stream: Stream

    @torch.inference_mode()
    def __call__(self, frames: np.ndarray, reset: np.ndarray) -> np.ndarray:
        return self.stream(torch.from_numpy(frames), torch.from_numpy(reset)).cpu().numpy()
