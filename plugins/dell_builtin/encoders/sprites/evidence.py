"""What speaks for each sighting being the player, in measures that mean the same in every game.

One sighting says little. So most measures are of a group that it belongs to, such as all parts of its grey level.
"""

import numpy as np

from dell_builtin.encoders.sprites.motion import BLOCK
from dell_builtin.encoders.sprites.segmentation import AREA, BOTTOM, LEFT, LEVEL, RIGHT, STILL, TOP
from dell_builtin.encoders.sprites.sightings import Sightings

OCTAVES = 1.5  # of area, to a group by size
BAND = 24  # pixels to a group by row or by column
SPLITS = 256  # more groups than a level can have
TRACK_BLOCK = 2  # as BLOCK, for a track, which may be short
CLEAR = 3  # standard errors


def evidence(seen: Sightings, shape: tuple[int, ...]) -> np.ndarray:
    """float32 (rows, measures), each roughly from 0 to 2."""
    boxes = seen.boxes
    height = boxes[:, BOTTOM] - boxes[:, TOP]
    width = boxes[:, RIGHT] - boxes[:, LEFT]
    area = boxes[:, AREA]
    y, x = seen.centres.T
    measures = [
        np.log(height) / 2,
        np.log(width) / 2,
        np.log(area) / 3,
        area / (height * width),
        boxes[:, STILL] / area,
    ]
    measures += [y / shape[0], np.abs(2 * x / shape[1] - 1), np.log1p(np.abs(seen.moves).sum(1)) / 2]

    obedience = seen.obedience()
    level = boxes[:, LEVEL] * SPLITS
    form = np.floor(2 * np.log2(height)) * SPLITS + np.floor(2 * np.log2(width))
    for key in (level, level + np.log2(area + 2) // OCTAVES, level + y // BAND, level + x // BAND, form):
        measures += _of_groups(seen, obedience, key, BLOCK, seen.frames)
    measures += _of_groups(seen, obedience, seen.track, TRACK_BLOCK, len(seen.stick))[:-1]  # it has no look-alikes
    return np.stack(measures, 1).astype(np.float32)


def _of_groups(seen: Sightings, obedience: np.ndarray, key: np.ndarray, block: int, frames: int) -> list[np.ndarray]:
    """For each row: how its group answers the stick, in what share of `frames` it shows, and its look-alikes."""
    _, group, sizes = np.unique(key, return_inverse=True, return_counts=True)
    # A ship that turns on the spot obeys no direction, but it changes only while the stick is pushed.
    pushes = seen.of_rows(np.abs(seen.stick) - np.abs(seen.stick).mean((0, 1)))
    stirred = pushes * (seen.changed - (np.bincount(group, seen.changed) / sizes)[group])[:, None]
    sureness = _standard_errors(group, seen.frame // block, np.column_stack([obedience, stirred]))
    obeys, answers = (each.max(1) for each in np.split(sureness, [obedience.shape[1]], 1))
    showings, showing, look_alikes = np.unique(
        group * seen.frames + seen.frame, return_inverse=True, return_counts=True
    )
    of_group = [
        _squashed(obeys),
        obeys / max(obeys.max(), CLEAR),
        _squashed(sureness[:, 0]),
        _squashed(answers),
        np.sqrt(np.bincount(showings // seen.frames) / frames),
        np.bincount(group, seen.moves.any(1)) / sizes,
    ]
    return [*(each[group] for each in of_group), np.log(look_alikes)[showing] / 2]


def _standard_errors(group: np.ndarray, blocks: np.ndarray, agreements: np.ndarray) -> np.ndarray:
    """(groups, K): how far each group's sum of each of (rows, K) lies above chance. A block is one observation."""
    count = blocks.max() + 1
    cells, cell = np.unique(group * count + blocks, return_inverse=True)
    owner = cells // count
    sums = [np.bincount(cell, agreement) for agreement in agreements.T]
    return np.stack([np.bincount(owner, each) / np.sqrt(np.bincount(owner, each**2) + 2) for each in sums], 1)


def _squashed(standard_errors: np.ndarray) -> np.ndarray:
    return np.arcsinh(standard_errors / 2) / 2
