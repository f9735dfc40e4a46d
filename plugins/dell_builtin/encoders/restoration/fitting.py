"""Finding a game's background and palette in captured frames alone."""

import numpy as np

from dell_builtin.encoders.restoration.filters import curvature, extremes, neighbours
from dell_builtin.encoders.restoration.lens import EDGE, MOST_BLUR
from dell_builtin.encoders.restoration.painting import sample
from dell_builtin.encoders.restoration.restorer import BLUR, LIMITS, PALETTE, REFERENCE, USUAL_BLUR, Restorer, floors
from dellcli.rl import is_capture

SHAPE = (210, 160)  # of most Atari screens. The sprite features count in such pixels
FRAMES = 200  # that are looked at
SCENERY_APART, SPRITES_APART = 14, 22  # the least distance between two levels. A small sprite's shade is less sure
RAREST = 0.002  # the least share of the pixels that makes a level


def shows_capture(frames: np.ndarray) -> bool:
    """uint8 (T, N, h, w). Blank frames of a video have no grain, so a quarter of them will do."""
    return bool(np.mean([is_capture(frame[None]) for frame in _some(frames, 16)]) > 0.25)


def fit_capture(frames: np.ndarray) -> dict[str, np.ndarray]:
    """From uint8 (T, N, h, w) frames: a flat `background`, and all else that a `Restorer` needs."""
    some = _some(frames, FRAMES)
    reference = _usual(np.stack([sample(frame, *SHAPE, LIMITS.crisp) for frame in some], 2))
    background = _flattened(reference)
    fitted = {
        "background": background,
        REFERENCE: np.rint(reference).astype(np.uint8),
        BLUR: np.array([_blur(reference, axis) for axis in range(2)], np.float16).astype(np.float32),
    }
    unrounded = Restorer(fitted | {PALETTE: np.ones(256, bool)})
    screens = np.concatenate([unrounded(frame[None]) for frame in some])
    shades = screens[(screens != background) & ~floors(background)[screens]]
    palette = np.zeros(256, bool)
    palette[_peaks(shades, SPRITES_APART)] = True
    for floor in np.flatnonzero(floors(background)):  # or a hole in the scenery would be a sprite
        palette[max(floor - SCENERY_APART // 2, 0) : floor + SCENERY_APART // 2 + 1] = False
    return fitted | {PALETTE: palette}


def _some(frames: np.ndarray, count: int) -> np.ndarray:
    steps = np.linspace(0, len(frames) - 1, min(count, frames.shape[0] * frames.shape[1])).astype(int)
    return np.ascontiguousarray(frames[steps, np.arange(len(steps)) % frames.shape[1]])


def _usual(pictures: np.ndarray) -> np.ndarray:
    """(H, W, T) -> (H, W): the median of the third of each pixel's shades that lie closest together.

    The median of them all would hold the ghosts of sprites that often pass.
    """
    shades = np.sort(pictures).clip(0, 255)
    count = shades.shape[2]
    span = count // 3
    first = (shades[..., span:] - shades[..., : count - span]).argmin(2, keepdims=True)
    return np.take_along_axis(shades, first + span // 2, 2)[..., 0]


def _flattened(reference: np.ndarray) -> np.ndarray:
    """uint8, with few levels and sharp edges. Each pixel of a blurred edge goes to the nearer side."""
    low, high = extremes(reference)
    sharp = reference - USUAL_BLUR * (curvature(reference, 0) + curvature(reference, 1))
    sides = np.rint(np.where(2 * sharp > low + high, high, low)).astype(np.uint8)
    levels = _peaks(sides.ravel(), SCENERY_APART)
    return levels[np.abs(np.arange(256)[:, None] - levels).argmin(1)].astype(np.uint8)[sides]


def _peaks(shades: np.ndarray, apart: int) -> np.ndarray:
    """The levels round which uint8 `shades` gather."""
    counts = np.convolve(np.bincount(shades, minlength=256), [1, 2, 3, 2, 1], "same") / 3
    levels = []
    while counts.max() > RAREST * len(shades):
        levels.append(level := int(counts.argmax()))
        counts[max(level - apart + 1, 0) : level + apart] = 0
    return np.array(levels, int)


def _blur(reference: np.ndarray, axis: int) -> float:
    """The share of a sharp edge's step that falls on each of the steps beside it."""
    steps = np.diff(reference, axis=axis)
    before, after = (np.maximum(each * np.sign(steps), 0) for each in neighbours(steps, axis))
    edges = np.abs(steps) > np.maximum(np.maximum(before, after), EDGE / 2)
    shares = (before + after)[edges] / (2 * (before + after + np.abs(steps))[edges])
    return min(float(np.median(shares)), MOST_BLUR) if edges.any() else USUAL_BLUR
