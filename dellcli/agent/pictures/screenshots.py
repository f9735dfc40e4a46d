"""Naming the game in a screenshot or a video, in which it may have bars or a window round it."""

import functools
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from dellcli.config import Box
from dellcli.dataset.video import decode
from dellcli.envs.screen import MAX_PIXELS, area_shares
from dellcli.errors import DellError
from dellcli.interfaces import Agent, Identity

LARGEST = 480  # pixels to a side, to which a picture is shrunk first
VIDEO_FRAMES = 12
SAME_SHADE = 10  # grey levels
PLAIN = 0.97  # the share of a line that has one shade, if it belongs to a border
TITLE, TALLEST_TITLE = 0.7, 0.12  # the same for a bar with a title and buttons, and its most height
THIN = 0.03  # the most width of a window's frame
DARK, PALE = 40, 200  # a darker frame may be the game's margin, and no pretraining game has a paler strip at its top
BANDS = 2  # of different shades, on each side
ASPECTS = (160 / 210, 1, 4 / 3, 320 / 210, 16 / 9)  # at which emulators and videos show the screen
NARROWEST, WIDEST = 0.6, 1.9
NUDGE, NUDGES = 0.012, 5  # as a share of the box, and how many in a row
CERTAIN = 0.9  # a confidence at which the search stops


def read_pictures(path: Path) -> np.ndarray:
    """Grey uint8 (N, H, W): a screenshot, or some frames from all over a video or an animated GIF."""
    too_large = DellError(f"{path} is over the limit of {MAX_PIXELS:,} pixels.")
    try:
        with Image.open(path, formats=("PNG", "JPEG", "BMP", "GIF", "WEBP")) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            if image.format != "GIF" or not getattr(image, "is_animated", False):
                return _small_and_grey(ImageOps.exif_transpose(image))[None]
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        pass  # it may be a video
    except OSError as error:
        raise DellError(f"Cannot read {path} as a picture: {error.strerror or error}.") from None
    seen = [_small_and_grey(Image.fromarray(each)) for each in decode.spaced(path, 0, None, VIDEO_FRAMES).values()]
    return np.stack([each for each in seen if each.shape == seen[0].shape])


def _small_and_grey(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    grey = image.convert("RGB").convert("L")
    grey.thumbnail((LARGEST, LARGEST), Image.Resampling.BOX)
    return np.asarray(grey)


def identify_pictures(agent: Agent, pictures: np.ndarray) -> Identity:
    """A black bar cannot be told from a black sky by its pixels. So of the likely boxes, the most familiar wins."""
    left, top, right, bottom = _inside_window(pictures[len(pictures) // 2])
    pictures = pictures[:, top:bottom, left:right]
    middle = pictures[len(pictures) // 2]
    familiar = functools.cache(lambda box: agent.identify(_frame(middle, box)[None]).confidence)
    boxes = likely_boxes(middle)
    best = next(boxes)
    if familiar(best) < CERTAIN:
        best = max([best, *boxes], key=familiar)
    for _ in range(NUDGES):
        if familiar(best) < CERTAIN:
            best = max([best, *_nudged(best)], key=familiar)
    return agent.identify(np.stack([_frame(each, best) for each in pictures]))


def _inside_window(picture: np.ndarray) -> Box:
    """Without a thin frame all round, or a pale title bar. If the search could keep that, it would pass for a sky."""
    (height, width), sides = picture.shape, _sides(picture)
    shades = [np.median(lines[0]) for lines in sides]
    top, bottom, left, right = margins = [[*_edges(lines), 0][1] for lines in sides]
    if top > TALLEST_TITLE * height:
        return 0, 0, width, height
    if (
        all(margins)
        and max(left, right, bottom) <= THIN * width
        and min(shades) > DARK
        and np.ptp(shades) <= SAME_SHADE
    ):
        return left, top, width - right, height - bottom
    return 0, top if shades[0] > PALE else 0, width, height


def _sides(picture: np.ndarray) -> tuple[np.ndarray, ...]:
    """Its lines, as met from the top, the bottom, the left and the right."""
    return picture, picture[::-1], picture.T, picture.T[::-1]


def _nudged(box: Box) -> Iterator[Box]:
    """A thin border or a small crop leaves no sign. This moves one edge, or two opposite ones, a little either way."""
    across, down = (max(round(NUDGE * side), 1) for side in (box[2] - box[0], box[3] - box[1]))
    for first, last in ((1, 0), (0, 1), (1, -1), (-1, 0), (0, -1), (-1, 1)):
        yield box[0] + first * across, box[1], box[2] + last * across, box[3]
        yield box[0], box[1] + first * down, box[2], box[3] + last * down


def _frame(picture: np.ndarray, box: Box) -> np.ndarray:
    """uint8 (84, 84). Where the box reaches past the picture, its last line is repeated."""
    rows, columns = np.arange(box[1], box[3]), np.arange(box[0], box[2])
    inside = picture.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    return (area_shares(len(rows)) @ inside @ area_shares(len(columns)).T).round().astype(np.uint8)


def likely_boxes(picture: np.ndarray) -> Iterator[Box]:
    """Where the game may lie. Only what is plain is ever cut off, and the whole picture comes first."""
    height, width = picture.shape
    yield 0, 0, width, height
    tops, bottoms, lefts, rights = map(_edges, _sides(picture))
    margins = list(product(_pairs(lefts, rights), _pairs(tops, bottoms)))
    for aspect in ASPECTS:  # bars that have the shade of the game's own margins, and so no edge
        across, down = max(round((width - height * aspect) / 2), 0), max(round((height - width / aspect) / 2), 0)
        if across <= min(lefts[-1], rights[-1]) + 1 and down <= min(tops[-1], bottoms[-1]) + 1:
            margins.append(((across, across), (down, down)))
    for (left, right), (top, bottom) in margins:
        wide, high = width - left - right, height - top - bottom
        if min(wide / width, high / height) > 0.3 and NARROWEST < wide / high < WIDEST:
            yield left, top, width - right, height - bottom


def _edges(lines: np.ndarray) -> list[int]:
    """From the first line on: 0, and the end of each plain band."""
    shades, edges = np.median(lines, axis=1), [0]
    while len(edges) <= BANDS and edges[-1] < len(lines) - 1:
        start = edges[-1] + (edges[-1] > 0)  # scaling blends the line between two bands
        shares = (np.abs(lines[start:] - shades[start]) <= SAME_SHADE).mean(1)
        plain, titled = (int(np.append(shares >= least, False).argmin()) for least in (PLAIN, TITLE))
        # A sky with sprites in it must not pass for a title bar, since a blank picture is like any sparse game.
        length = titled if titled <= TALLEST_TITLE * len(lines) and len(edges) == 1 else plain
        if not length:
            break
        edges.append(start + length)
    return edges


def _pairs(first: list[int], last: list[int]) -> list[tuple[int, int]]:
    """Margins for two opposite sides. Bars come in equal pairs, so an edge on one side may stand for both."""
    return [*product(first, last), *((edge, edge) for edge in first + last if edge <= min(first[-1], last[-1]) + 1)]
