"""From pictures of any size to the 84x84 grey frames that the emulator gives."""

import functools

import numpy as np
from PIL import Image

SIZE = 84
CONSOLE = (210, 160)  # the shape of most Atari screens
PAL_HEIGHT = 250  # of the screens that have PAL's colours, and can lose them
MAX_PIXELS = 40_000_000
BLANK_CONTRAST = 8
EDGE = 12  # grey levels: the least difference between two pixels of a frame that is no noise
BRIGHTNESS = np.array([0.2989, 0.587, 0.114])


@functools.cache
def area_shares(length: int) -> np.ndarray:
    """(SIZE, length): how much of each new pixel each old one covers."""
    edges = np.arange(SIZE + 1)[:, None] * length / SIZE
    return (np.diff((edges - np.arange(length)).clip(0, 1), axis=0) * SIZE / length).astype(np.float32)


def to_bytes(picture: np.ndarray) -> np.ndarray | None:
    """As uint8, from values of 0 to 255, or from floats or booleans of 0 to 1. None if they are neither."""
    if picture.dtype == np.uint8 and picture.size:
        return picture
    if picture.dtype.kind not in "biuf" or not (picture.size and picture.min() >= 0 and picture.max() <= 255):
        return None
    scaled = picture.dtype.kind in "bf" and picture.max() <= 1
    return np.rint(picture * (255.0 if scaled else 1.0)).astype(np.uint8)


def to_grey(picture: np.ndarray) -> np.ndarray:
    """uint8 (H, W) or (H, W, 3) -> (H, W), with the emulator's own weights: a level can be a sprite's identity."""
    return picture if picture.ndim == 2 else (picture @ BRIGHTNESS + 0.5).astype(np.uint8)


def to_frames(screens: np.ndarray) -> np.ndarray:
    """Grey uint8 (N, H, W) -> (N, 84, 84)."""
    return screens if screens.shape[1:] == (SIZE, SIZE) else np.stack([*map(to_frame, screens)])


def to_frame(picture: np.ndarray) -> np.ndarray:
    """Shrink a screen to the frame that the emulator would give.

    uint8 (H, W) grey or (H, W, 3) RGB -> uint8 (84, 84), averaged by area as the emulator does.
    """
    grey = picture if picture.ndim == 2 else np.asarray(Image.fromarray(picture).convert("L"))
    return _shrink_rows(_shrink_rows(grey).T).T.round().astype(np.uint8, order="C")


def _shrink_rows(picture: np.ndarray) -> np.ndarray:
    """A matrix product would wake BLAS's threads, and multiply mostly by zero."""
    rows, shares = _bands(len(picture))
    return np.einsum("sk,skw->sw", shares, np.ascontiguousarray(picture, np.float32)[rows])


@functools.cache
def _bands(length: int) -> tuple[np.ndarray, np.ndarray]:
    """(SIZE, K) each: the few old pixels that lie under each new one, and their shares."""
    shares = area_shares(length)
    rows = np.argsort(shares == 0, axis=1, kind="stable")[:, : np.count_nonzero(shares, axis=1).max()]
    return rows, np.take_along_axis(shares, rows, 1)


def resized(frames: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Give screens another size, in their last two axes.

    Nothing is blended, since a grey level can be a sprite's identity.
    """
    if frames.shape[-2:] != shape:
        for axis, new in zip((-2, -1), shape, strict=True):
            frames = frames.take((2 * np.arange(new) + 1) * frames.shape[axis] // (2 * new), axis)
    return np.ascontiguousarray(frames)


def shown(frames: np.ndarray) -> np.ndarray:
    """bool (N,): those that are not blank."""
    return np.ptp(frames[:, ::2, ::2].reshape(len(frames), -1), axis=1) > BLANK_CONTRAST


def spread(frames: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the frames, evenly spaced. Blank ones show no game, so they go unless all are."""
    lit = np.flatnonzero(shown(frames))
    pool = lit if len(lit) else np.arange(len(frames))
    return frames[pool[np.linspace(0, len(pool) - 1, min(count, len(pool))).round().astype(int)]]


def is_colourless(screen: np.ndarray) -> bool:
    return bool((screen[..., 0] == screen[..., 2]).all() and (screen[..., 0] == screen[..., 1]).all())
