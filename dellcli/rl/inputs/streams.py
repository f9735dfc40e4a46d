"""Streams on tensors and streams on arrays, each as the other."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dellcli.interfaces import Stream
from dellcli.rl.player.inputs import Inputs


@dataclass(frozen=True)
class TensorStream:
    """For an encoder whose stream gives flat arrays. That may be pickled, to play episodes in another process."""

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
