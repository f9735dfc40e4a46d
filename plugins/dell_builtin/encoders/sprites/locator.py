"""Telling which part of a screen is the player. `search` fits this to a game."""

from typing import NamedTuple

import numpy as np

from dell_builtin.encoders.sprites.segmentation import (
    AREA,
    BOTTOM,
    LEFT,
    LEVEL,
    RIGHT,
    STILL,
    TOP,
    centre,
)
from dellcli.rl import kernel

CELL = 4  # pixels to a side of the map of likely places
SIZES = 24  # classes of width, height and area
OTHER_LEVEL = -5.0  # log odds, as are the next two
NEARNESS = 3.0
ABSENT = -5.5
REACH = 14.0  # in pixels, between two looks


class Locator(NamedTuple):
    """Log odds that a part is the player. It has no level where nothing obeys the stick."""

    levels: np.ndarray  # bool (256,)
    sizes: np.ndarray  # float32 (3, SIZES): by width, height and area
    places: np.ndarray  # float32 (H / CELL, W / CELL)
    home: np.ndarray  # float32 (2,): the row and column to assume until the player is seen


@kernel
def size_classes(parts: np.ndarray, n: int) -> tuple[int, int, int]:
    width, height = parts[n, RIGHT] - parts[n, LEFT], parts[n, BOTTOM] - parts[n, TOP]
    return int(4 * np.log(width)), int(4 * np.log(height)), int(2.5 * np.log(parts[n, AREA]))


@kernel
def prior_odds(locator: Locator, parts: np.ndarray, n: int) -> float:
    """From its size and place alone."""
    y, x = centre(parts, n)
    odds = locator.places[int(y) // CELL, int(x) // CELL]
    for axis, size in enumerate(size_classes(parts, n)):
        odds += locator.sizes[axis, min(size, SIZES - 1)]
    return odds


@kernel
def locate(locator: Locator, parts: np.ndarray, last: np.ndarray) -> int:
    """Which part is the player, given where it was last seen, or -1."""
    best, found = ABSENT, -1
    for n in range(len(parts) if locator.levels.any() else 0):
        y, x = centre(parts, n)
        odds = prior_odds(locator, parts, n) + OTHER_LEVEL * (not locator.levels[parts[n, LEVEL]])
        distance = np.hypot(y - last[0], x - last[1])
        # What matches the background is the player only if the player has just been there.
        if odds > ABSENT and (parts[n, STILL] < parts[n, AREA] or distance < REACH):
            odds += NEARNESS * np.exp(-((distance / REACH) ** 2) / 2)
            if odds > best:
                best, found = odds, n
    return found


def no_locator(shape: tuple[int, ...]) -> Locator:
    places = np.zeros((shape[0] // CELL + 1, shape[1] // CELL + 1), np.float32)
    return Locator(np.zeros(256, bool), np.zeros((3, SIZES), np.float32), places, np.array(shape, np.float32) / 2)
