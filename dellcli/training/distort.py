"""Frames as they come out of screenshots, for a mapper to learn to disregard the difference."""

import io

import numpy as np
from PIL import Image

from dellcli.envs.screen import SIZE, to_frame

MARGIN = 0.03  # of the picture: the most that is lost or added at each edge
GAMMA = 1.35  # at most, either way
QUALITY = (30, 95)  # of JPEG


def distort(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """uint8 (84, 84) -> the same, after a small crop, a change of size and of gamma, and compression."""
    left, top, right, bottom = rng.uniform(-MARGIN, MARGIN, 4) * SIZE * rng.random()
    box, size = (left, top, SIZE + right, SIZE + bottom), tuple(rng.integers(2 * SIZE, 4 * SIZE, 2).tolist())
    shaded = np.rint(255 * (frame / 255) ** GAMMA ** rng.uniform(-1, 1)).astype(np.uint8)
    picture = Image.fromarray(shaded).transform(size, Image.Transform.EXTENT, box, Image.Resampling.NEAREST)
    picture.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(*QUALITY)))
    return to_frame(np.asarray(Image.open(file)))
