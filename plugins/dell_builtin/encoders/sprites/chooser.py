"""The chooser: a small pretrained network, from the evidence of a sighting to the log odds that it is the player."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

WEIGHTS = Path(__file__).with_name("chooser.safetensors")  # scripts/train_chooser.py trains them
SUREST = 15  # log odds


class Chooser(NamedTuple):
    """float32, as two layers of torch's hold them."""

    first: np.ndarray  # (units, measures)
    first_bias: np.ndarray
    last: np.ndarray  # (1, units)
    last_bias: np.ndarray

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        """(rows, measures) -> (rows,)."""
        units = np.maximum(evidence @ self.first.T + self.first_bias, 0)
        return (units @ self.last.T + self.last_bias)[:, 0].clip(-SUREST, SUREST)


@functools.cache
def shipped_chooser() -> Chooser:
    return Chooser(**load_file(WEIGHTS))
