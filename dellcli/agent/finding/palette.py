"""From another emulator's colours to the grey levels that policies learn from. A level can be a sprite's identity."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dellcli.envs.screen import PAL_HEIGHT, to_grey
from dellcli.rl.player.kernels import kernel

# The console's 128 NTSC colours as the Arcade Learning Environment shows them, with a row for each hue.
PALETTE = Path(__file__).parents[2] / "data" / "palette.txt"
GAMMAS = sorted(np.arange(75, 136) / 100, key=lambda gamma: abs(gamma - 1))
COMMONEST = 16  # of a picture's colours, to which a palette is fitted
EXACT = 2  # the most by which a channel differs, if a pixel has one of the palette's colours
FAR = 8  # likewise, from which a colour says nothing about the palette
FLAT = 0.8  # the share of the pixels on edges that have such colours, in a picture without blur or grain
LEAST_AREA = 100  # pixels of a background's level, from which it shows what colour that level has taken
MOSTLY = 0.6
OWN_LEVELS = 0.99  # the share of a picture that has the palette's levels, if it is our emulator's


class Palette(NamedTuple):
    """How a console shows the colours."""

    gamma: float = 1.0
    is_reversed: bool = False  # whether its channels are blue, green and red

    @property
    def colours(self) -> np.ndarray:
        """int32 (128, 3)."""
        return _shown(self)

    def levels(self, readings: np.ndarray) -> np.ndarray:
        """uint8 (H, W), from (K, H, W, 3) readings of each pixel. The first that is no blend of two colours counts."""
        return _emulator_levels()[_nearest(readings, self.colours)[0]]


def fit_palette(readings: np.ndarray) -> Palette | None:
    """None unless the picture is drawn in flat colours, which some palette explains."""
    screen = readings[0].astype(np.int32)
    packed, counts = np.unique(screen @ (65536, 256, 1), return_counts=True)
    order = np.argsort(-counts)[:COMMONEST]
    common = packed[order, None] // (65536, 256, 1) % 256
    palettes = [Palette(float(gamma), is_reversed) for gamma in GAMMAS for is_reversed in (False, True)]
    pixels = np.ascontiguousarray(common[None, None], np.uint8)
    misfits = [np.sqrt(counts[order]) @ _nearest(pixels, each.colours)[1][0].clip(max=FAR) for each in palettes]
    best = palettes[int(np.argmin(misfits))]
    on_edge = (np.diff(screen, axis=1) != 0).any(2)
    errors = _nearest(readings, best.colours)[1][:, 1:][on_edge]
    return best if on_edge.any() and (errors <= EXACT).mean() >= FLAT else None


def levels_agree(screen: np.ndarray, background: np.ndarray) -> bool:
    """Whether a screen has the background's own levels. Nearly any screen has its black, so the rest count apart."""
    same = screen == background
    is_commonest = background == _commonest(background)
    return all(same[part].mean() >= MOSTLY for part in (is_commonest, ~is_commonest) if part.any())


def may_be_the_games_own(picture: np.ndarray, background: np.ndarray) -> bool:
    """Whether a picture of the background's shape could be our emulator's, at a time when the game has other colours.

    A grey picture says too little to be recoloured, and one in colour is only if its commonest level is wrong too.
    """
    screen = to_grey(picture)
    if len(screen) < PAL_HEIGHT and np.isin(screen, _emulator_levels()).mean() < OWN_LEVELS:
        return False
    return picture.ndim == 2 or (
        fit_palette(np.array(picture[None], order="C")) in (None, Palette())
        and _commonest(screen) == _commonest(background)
    )


def recolouring(screen: np.ndarray, background: np.ndarray) -> np.ndarray:
    """uint8 (256,): for each level that covers part of the background, the background's own. The others stay."""
    pairs = np.bincount((background.astype(int) * 256 + screen).ravel(), minlength=256**2).reshape(256, 256)
    areas = pairs.sum(1)
    table = np.arange(256, dtype=np.uint8)
    for level in np.argsort(areas):  # so the larger of two that now look alike prevails
        if areas[level] >= LEAST_AREA and pairs[level].max() >= MOSTLY * areas[level]:
            table[pairs[level].argmax()] = level
    return table


def _commonest(screen: np.ndarray) -> int:
    return int(np.bincount(screen.ravel()).argmax())


@functools.cache
def _emulator_colours() -> np.ndarray:
    return np.frombuffer(bytes.fromhex(PALETTE.read_text()), np.uint8).reshape(-1, 3)


@functools.cache
def _emulator_levels() -> np.ndarray:
    return to_grey(_emulator_colours()[None])[0]


@functools.cache
def _shown(palette: Palette) -> np.ndarray:
    colours = np.rint(255 * (_emulator_colours() / 255) ** palette.gamma)
    return np.ascontiguousarray(colours[:, ::-1] if palette.is_reversed else colours, np.int32)


@kernel
def _nearest(readings: np.ndarray, colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(H, W) each: the number of each pixel's colour, and by how much its worst channel differs from that."""
    _, height, width, _ = readings.shape
    numbers = np.empty((height, width), np.uint8)
    errors = np.empty((height, width), np.int32)
    last = 0
    for y in range(height):
        for x in range(width):
            least = _difference(readings[0, y, x], colours[last])
            for reading in range(len(readings) if least > 1 else 0):
                for number in range(len(colours)):
                    error = _difference(readings[reading, y, x], colours[number])
                    if error < least:
                        least = error
                        last = number
                if least <= EXACT:
                    break
            numbers[y, x] = last
            errors[y, x] = least
    return numbers, errors


@kernel
def _difference(pixel: np.ndarray, colour: np.ndarray) -> int:
    return max(abs(pixel[0] - colour[0]), abs(pixel[1] - colour[1]), abs(pixel[2] - colour[2]))
