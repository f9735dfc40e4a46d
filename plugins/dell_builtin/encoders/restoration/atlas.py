"""A game's commonest sprites, exactly as they are drawn, and putting them back into a painted screen.

Blur leaves too little of a small sprite, or of one with a colour for each row, to paint it in its own levels. It leaves
enough to tell which of the known sprites it is.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from dell_builtin.encoders.restoration.painting import Limits
from dellcli.rl import kernel

CLEAR = 255  # the level of a sprite's pixel through which the background shows
TOP, LEFT, BOTTOM, RIGHT = range(4)
GAP = 2  # rows, over which the stripes of a sprite hold together
LARGEST = 1500  # pixels in a sprite's box
FRAMES = 800  # that are looked at
FEWEST_SIGHTINGS = 2
MOST_BYTES = 24_000
SLACK = 2  # pixels, by which a painted sprite's height or width may be off


class Atlas(NamedTuple):
    shapes: np.ndarray  # int16 (sprites, 2)
    levels: np.ndarray  # uint8: the rows of all of them, end to end


def fit_atlas(screens: np.ndarray, background: np.ndarray) -> Atlas:
    """From exact uint8 (T, N, H, W) screens."""
    flat = screens.reshape(-1, *background.shape)
    counts: Counter[tuple[tuple[int, ...], bytes]] = Counter()
    for screen in flat[:: len(flat) // FRAMES + 1]:
        labels, boxes = _blobs(np.ascontiguousarray(screen), background)
        for number, (top, left, bottom, right) in enumerate(boxes.tolist(), 1):
            if (bottom - top) * (right - left) <= LARGEST:
                box = slice(top, bottom), slice(left, right)
                sprite = np.where(labels[box] == number, screen[box], np.uint8(CLEAR))
                counts[sprite.shape, sprite.tobytes()] += 1
    common = [sprite for sprite, count in counts.most_common() if count >= FEWEST_SIGHTINGS]
    kept = common[: np.searchsorted(np.cumsum([len(levels) for _, levels in common]), MOST_BYTES)]
    shapes = np.array([shape for shape, _ in kept], np.int16).reshape(-1, 2)
    return Atlas(shapes, np.frombuffer(b"".join(levels for _, levels in kept), np.uint8).copy())


@kernel
def _blobs(screen: np.ndarray, background: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The groups of pixels that differ from the background: each pixel's, counted from 1, and each group's box."""
    height, width = screen.shape
    labels = np.zeros(screen.shape, np.int32)
    boxes = np.empty((screen.size // 4 + width, 4), np.int32)
    waiting = np.empty((screen.size, 2), np.int32)
    count = 0
    for first_y in range(height):
        for first_x in range(width):
            if screen[first_y, first_x] == background[first_y, first_x] or labels[first_y, first_x]:
                continue
            box = boxes[count]
            count += 1
            box[TOP], box[LEFT], box[BOTTOM], box[RIGHT] = first_y, first_x, first_y + 1, first_x + 1
            labels[first_y, first_x] = count
            waiting[0, 0], waiting[0, 1] = first_y, first_x
            left = 1
            while left:
                left -= 1
                y, x = waiting[left, 0], waiting[left, 1]
                box[LEFT], box[BOTTOM], box[RIGHT] = min(box[LEFT], x), max(box[BOTTOM], y + 1), max(box[RIGHT], x + 1)
                for row in range(max(y - GAP, 0), min(y + GAP + 1, height)):
                    for column in range(max(x - 1, 0), min(x + 2, width)):
                        if screen[row, column] != background[row, column] and not labels[row, column]:
                            labels[row, column] = count
                            waiting[left, 0], waiting[left, 1] = row, column
                            left += 1
    return labels, boxes[:count]


@kernel
def _blur(picture: np.ndarray, blur: tuple) -> np.ndarray:
    """`blur` is the share of a pixel's light that falls on each neighbour, down and across."""
    height, width = picture.shape
    down = np.float32(1 - 2 * blur[0]) * picture
    for y in range(height - 1):
        for x in range(width):
            down[y, x] += blur[0] * picture[y + 1, x]
            down[y + 1, x] += blur[0] * picture[y, x]
    out = np.float32(1 - 2 * blur[1]) * down
    for y in range(height):
        for x in range(width - 1):
            out[y, x] += blur[1] * down[y, x + 1]
            out[y, x + 1] += blur[1] * down[y, x]
    return out


@kernel
def _best_place(
    sprite: np.ndarray, box: np.ndarray, echo: np.ndarray, background: np.ndarray, shades: np.ndarray
) -> tuple[float, int, int]:
    """Among those that cover the box or lie within it: how well the sprite's contrast goes with `echo`, and where."""
    height, width = sprite.shape
    tops = min(box[TOP], box[BOTTOM] - height), max(box[TOP], box[BOTTOM] - height)
    lefts = min(box[LEFT], box[RIGHT] - width), max(box[LEFT], box[RIGHT] - width)
    best = 0.0, -1, -1
    for top in range(max(tops[0], 0), min(tops[1], echo.shape[0] - height) + 1):
        for left in range(max(lefts[0], 0), min(lefts[1], echo.shape[1] - width) + 1):
            product = 0.0
            for y in range(height):
                for x in range(width):
                    if sprite[y, x] != CLEAR:
                        contrast = shades[sprite[y, x]] - shades[background[top + y, left + x]]
                        product += contrast * echo[top + y, left + x]
            if product > best[0]:
                best = product, top, left
    return best


@kernel
def _look(sprite: np.ndarray, under: np.ndarray, shades: np.ndarray, blur: tuple) -> np.ndarray:
    """The sprite's contrast with what is under it, blurred, with a margin of one pixel."""
    contrast = np.zeros((sprite.shape[0] + 2, sprite.shape[1] + 2), np.float32)
    for y in range(sprite.shape[0]):
        for x in range(sprite.shape[1]):
            if sprite[y, x] != CLEAR:
                contrast[y + 1, x + 1] = shades[sprite[y, x]] - shades[under[y, x]]
    return _blur(contrast, blur)


@kernel
def stamp(
    screen: np.ndarray,
    background: np.ndarray,
    atlas: Atlas,
    residual: np.ndarray,
    shades: np.ndarray,
    blur: tuple,
    noise: float,
    limits: Limits,
) -> None:
    """Replace each painted sprite by the atlas's that explains the picture best, unless too much stays unexplained.

    `residual` is what the picture shows beyond its background. A sprite explains it by least squares, once blurred.
    A pixel that strays far from that stays as it was painted, since it is of something else that touches the sprite.
    """
    labels, boxes = _blobs(screen, background)
    echo = _blur(residual, blur)
    for number, box in enumerate(boxes):
        around = residual[max(box[TOP] - 1, 0) : box[BOTTOM] + 1, max(box[LEFT] - 1, 0) : box[RIGHT] + 1]
        most = max((1 - limits.unexplained) * (np.square(around).sum() - around.size * noise**2), 0.0)
        best, best_top, best_left = atlas.levels[:0].reshape((0, 0)), 0, 0
        end = 0
        for n in range(len(atlas.shapes)):
            height, width = int(atlas.shapes[n, 0]), int(atlas.shapes[n, 1])
            end += height * width
            if max(abs(box[BOTTOM] - box[TOP] - height), abs(box[RIGHT] - box[LEFT] - width)) > SLACK:
                continue
            sprite = atlas.levels[end - height * width : end].reshape((height, width))
            product, top, left = _best_place(sprite, box, echo, background, shades)
            if 2 * product > most:
                explained = 2 * product - np.square(_look(sprite, background[top:, left:], shades, blur)).sum()
                if explained > most:
                    most, best, best_top, best_left = explained, sprite, top, left
        if best.size:
            painted = screen[box[TOP] : box[BOTTOM], box[LEFT] : box[RIGHT]].copy()
            look = _look(best, background[best_top:, best_left:], shades, blur)
            _draw(screen[best_top:, best_left:], best)
            for y in range(box[TOP], box[BOTTOM]):
                for x in range(box[LEFT], box[RIGHT]):
                    if labels[y, x] != number + 1:
                        continue
                    if abs(residual[y, x] - _at(look, y - best_top + 1, x - best_left + 1, 0)) > limits.stray:
                        screen[y, x] = painted[y - box[TOP], x - box[LEFT]]
                    elif _at(best, y - best_top, x - best_left, CLEAR) == CLEAR:
                        screen[y, x] = background[y, x]


@kernel
def _at(picture: np.ndarray, y: int, x: int, beyond: float) -> float:
    return picture[y, x] if 0 <= y < picture.shape[0] and 0 <= x < picture.shape[1] else beyond


@kernel
def _draw(corner: np.ndarray, sprite: np.ndarray) -> None:
    for y in range(sprite.shape[0]):
        for x in range(sprite.shape[1]):
            if sprite[y, x] != CLEAR:
                corner[y, x] = sprite[y, x]
