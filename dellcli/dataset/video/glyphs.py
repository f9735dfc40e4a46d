"""Cutting a score into glyphs, and sorting them by shape. A game has about ten, so few need reading."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

SHAPE = (16, 20)  # width and height at which glyphs are compared
MIN_CONTRAST = 28
MIN_HEIGHT = 4
SAME_GLYPH = 0.5  # the most by which any patch of two glyphs of one kind differs
MAX_KINDS = 400
MAX_DIGITS = 12
WIDEST_PITCH = 2.4  # from the centre of one digit to the next, in digits' widths
TWO_NUMBERS = "The score box holds two numbers, such as two players' scores. Draw it round one of them."

Word = tuple[int, ...]  # kinds of glyph, left to right. Empty where the box shows nothing that could be a score


@dataclass
class Kind:
    total: np.ndarray  # the sum of its sightings
    size: np.ndarray  # width and height in the video
    count: int = 1

    @property
    def shape(self) -> np.ndarray:
        return self.total / self.count


def ink(box: np.ndarray) -> np.ndarray | None:
    """RGB -> from 0 at the background to 1 at the digits' colour, whichever is the lighter."""
    colours = box.astype(np.float32)
    # Video keeps brightness at full resolution and colour at half, so colour counts only where it must.
    grey = colours @ np.array([0.299, 0.587, 0.114], np.float32)
    for layers in (grey[..., None], colours):
        rim = np.concatenate([layers[0], layers[-1], layers[:, 0], layers[:, -1]])
        contrast = np.abs(layers - np.median(rim, axis=0)).max(2)
        if (peak := contrast.max()) >= MIN_CONTRAST:
            return (contrast / np.median(contrast[contrast > peak / 2])).clip(0, 1)
    return None


def _runs(mask: np.ndarray) -> np.ndarray:
    """(runs, 2): where each run of True starts and stops."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def split(box: np.ndarray) -> dict[float, np.ndarray]:
    """The glyphs of the line of text in a box, each cut to its own outline, by the column of its centre."""
    shade = ink(box)
    if shade is None:
        return {}
    shade = shade * ((shade > 0.5).mean(1, keepdims=True) < 0.97)  # a rule across the box is not text
    glyphs = {}
    for left, right in _runs((shade > 0.5).any(0)):
        rows = np.flatnonzero((shade[:, left:right] > 0.5).any(1))
        glyphs[(left + right) / 2] = shade[rows[0] : rows[-1] + 1, left:right]
    least = max(MIN_HEIGHT, 0.5 * max(map(len, glyphs.values()), default=0))
    return {centre: glyph for centre, glyph in glyphs.items() if len(glyph) >= least}  # not commas or specks


def holds_two_numbers(boxes: list[np.ndarray]) -> bool:
    """Whether most of these sightings of a box have a gap in which another digit would fit."""
    lines = [glyphs for box in boxes if (glyphs := split(box))]
    if not lines:
        return False
    height, width = np.quantile([glyph.shape for line in lines for glyph in line.values()], 0.9, axis=0)
    widest = [np.diff(list(line)).max(initial=0) for line in lines]
    return bool(np.median(widest) > WIDEST_PITCH * max(width, 0.6 * height))  # a line of 1s is narrow


def _patches(differences: np.ndarray) -> np.ndarray:
    """(N, H, W) -> (N,): the largest mean difference over a patch. A 0 and an 8 differ in one patch only."""
    small = differences.reshape(len(differences), SHAPE[1] // 2, 2, SHAPE[0] // 2, 2).mean((2, 4))
    return np.abs(small[:, :, 1:] + small[:, :, :-1]).max((1, 2)) / 2


class Alphabet:
    """The kinds of glyph seen so far, in bounded memory."""

    def __init__(self) -> None:
        self.kinds: list[Kind] = []

    def spell(self, box: np.ndarray) -> Word:
        glyphs = split(box).values()
        word = tuple(map(self._sort, glyphs)) if len(glyphs) <= MAX_DIGITS else ()
        return () if -1 in word else word

    def _sort(self, glyph: np.ndarray) -> int:
        shape = np.asarray(Image.fromarray(glyph).resize(SHAPE, Image.Resampling.BILINEAR))
        size = np.array(glyph.shape[::-1])
        near = [n for n, kind in enumerate(self.kinds) if (abs(kind.size - size) <= np.maximum(1, size * 0.15)).all()]
        if near:
            distances = _patches(np.stack([self.kinds[n].shape for n in near]) - shape)
            if distances.min() < SAME_GLYPH:
                kind = self.kinds[best := near[distances.argmin()]]
                kind.total, kind.count = kind.total + shape, kind.count + 1
                return best
        if len(self.kinds) == MAX_KINDS:
            return -1
        self.kinds.append(Kind(shape, size))
        return len(self.kinds) - 1
