"""Finding the player with no labels: it is the part that moves where the stick points."""

from dataclasses import dataclass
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
    kernel,
    match,
)

CELL = 4  # pixels to a side of the map of likely places
SIZES = 24  # classes of width, height and area
MIN_EVIDENCE = 3.5  # in standard errors. With less, nothing obeys the stick
BLOCK = 8  # decisions that count as one observation, since both the stick and motion persist
OTHER_LEVEL, UNLIKELY_SIZE, NEARNESS, ABSENT = -5.0, -2.0, 3.0, -5.5  # log odds
REACH = 14.0  # in pixels, between two looks


class Locator(NamedTuple):
    """Log odds that a part is the player. It has no level where nothing obeys the stick."""

    levels: np.ndarray  # bool (256,)
    sizes: np.ndarray  # float32 (3, SIZES): by width, height and area
    places: np.ndarray  # float32 (H / CELL, W / CELL)
    home: np.ndarray  # float32 (2,): the row and column to assume until the player is seen


@kernel
def _size_classes(parts: np.ndarray, n: int) -> tuple[int, int, int]:
    width, height = parts[n, RIGHT] - parts[n, LEFT], parts[n, BOTTOM] - parts[n, TOP]
    return int(4 * np.log(width)), int(4 * np.log(height)), int(2.5 * np.log(parts[n, AREA]))


@kernel
def _odds(locator: Locator, parts: np.ndarray, n: int) -> float:
    """From its size and place alone."""
    y, x = centre(parts, n)
    odds = locator.places[int(y) // CELL, int(x) // CELL]
    for axis, size in enumerate(_size_classes(parts, n)):
        odds += locator.sizes[axis, min(size, SIZES - 1)]
    return odds


@kernel
def locate(locator: Locator, parts: np.ndarray, last: np.ndarray) -> int:
    """Which part is the player, given where it was last seen, or -1."""
    best, found = ABSENT, -1
    for n in range(len(parts) if locator.levels.any() else 0):
        y, x = centre(parts, n)
        odds = _odds(locator, parts, n) + OTHER_LEVEL * (not locator.levels[parts[n, LEVEL]])
        distance = np.hypot(y - last[0], x - last[1])
        # What matches the background is the player only if the player has just been there.
        if odds > ABSENT and (parts[n, STILL] < parts[n, AREA] or distance < REACH):
            odds += NEARNESS * np.exp(-((distance / REACH) ** 2) / 2)
            if odds > best:
                best, found = odds, n
    return found


@dataclass(frozen=True)
class Sightings:
    """Every part of every frame, a row each."""

    boxes: np.ndarray
    frame: np.ndarray
    track: np.ndarray  # shared by the sightings of one moving thing
    block: np.ndarray
    obedience: np.ndarray  # (rows, 7): agreement with the stick, under each way in which it may be wired

    @property
    def centres(self) -> np.ndarray:
        return (self.boxes[:, [TOP, LEFT]] + self.boxes[:, [BOTTOM, RIGHT]]) / 2


def _follow(parts: list[list[np.ndarray]], stick: np.ndarray) -> Sightings:
    columns, count = [], 0
    for env, frames in enumerate(parts):
        before, tracks = frames[0][:0], np.zeros(0, int)
        for step, now in enumerate(frames):
            origins, moves, own = match(now, before), np.zeros((len(now), 2)), count + np.arange(len(now))
            kept = np.flatnonzero(origins >= 0)
            shift = now[kept] - before[origins[kept]]
            # Both edges must move, since a rope or a beam that only grows is not the player.
            moves[kept] = np.median([shift[:, [TOP, LEFT]], shift[:, [BOTTOM, RIGHT]], 0 * moves[kept]], 0) / 3
            own[kept] = tracks[origins[kept]]
            (down, right), (x, y) = moves.clip(-1, 1).T, stick[step, env]
            obedience = np.stack(
                [x * right + y * down, x * right, y * down, x * down, -x * down, y * right, -y * right], 1
            )
            frame = np.full(len(now), env * len(frames) + step)
            columns.append((now, frame, own, frame // BLOCK, obedience))
            before, tracks, count = now, own, count + len(now)
    return Sightings(*map(np.concatenate, zip(*columns, strict=True)))


def _evidence(groups: np.ndarray, blocks: np.ndarray, obedience: np.ndarray) -> np.ndarray:
    """For each row, by how many standard errors its group obeys the stick."""
    _, group = np.unique(groups, return_inverse=True)
    cells, cell = np.unique(group * (blocks.max() + 1) + blocks, return_inverse=True)
    sums, owner = np.bincount(cell, obedience), cells // (blocks.max() + 1)
    return (np.bincount(owner, sums) / np.sqrt(np.bincount(owner, sums**2) + 2))[group]


def _smooth(counts: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur along the first axis."""
    places = np.arange(len(counts))
    return np.exp(-((places[:, None] - places) ** 2) / (2 * sigma**2)) @ counts


def no_locator(shape: tuple[int, ...]) -> Locator:
    places = np.zeros((shape[0] // CELL + 1, shape[1] // CELL + 1), np.float32)
    return Locator(np.zeros(256, bool), np.zeros((3, SIZES), np.float32), places, np.array(shape, np.float32) / 2)


def fit_locator(parts: list[list[np.ndarray]], stick: np.ndarray, shape: tuple[int, ...]) -> Locator:
    """From the parts of each environment's frames, and the (T, N, 2) stick directions that led to them."""
    seen = _follow(parts, stick - stick.mean((0, 1)))
    if not len(seen.boxes):
        return no_locator(shape)
    levels, areas = seen.boxes[:, LEVEL], seen.boxes[:, AREA]
    # A level alone may be shared with a crowd of other things, so it is also tried by size and by place.
    splits = (np.log2(areas + 2) // 1.5, *(seen.centres // 24).T, np.zeros_like(areas))
    trials = [(levels * 64 + split, obedience) for split in splits for obedience in seen.obedience.T]
    evidence = np.stack([_evidence(groups, seen.block, obedience) for groups, obedience in trials])
    trial, row = np.unravel_index(evidence.argmax(), evidence.shape)
    if evidence[trial, row] < MIN_EVIDENCE:
        return no_locator(shape)
    (groups, obedience), alike = trials[trial], levels == levels[row]
    # In each frame the player is the part of that level whose whole track obeys best.
    merit = _evidence(seen.track, np.arange(len(levels)), obedience) + 0.5 * (groups == groups[row])
    ranked = np.flatnonzero(alike & (merit > 0.8) & (obedience != 0))
    if not len(ranked):
        return no_locator(shape)
    ranked = ranked[np.argsort(-merit[ranked], kind="stable")]
    player = ranked[np.unique(seen.frame[ranked], return_index=True)[1]]
    others = np.setdiff1d(np.flatnonzero(alike & np.isin(seen.frame, seen.frame[player])), player)
    locator = Locator(
        np.arange(256) == levels[row],
        _size_odds(seen.boxes[player]),
        _place_odds(seen.centres[player], seen.centres[others], shape),
        np.median(seen.centres[player], 0).astype(np.float32),
    )
    # The player may change colour: in frames without its level, another level may take its size, place and part.
    spare = np.flatnonzero(~np.isin(seen.frame, seen.frame[alike]))
    spare = spare[np.array([_odds(locator, seen.boxes, n) > UNLIKELY_SIZE for n in spare.tolist()], np.bool_)]
    if len(spare):
        obeys = _evidence(levels[spare], seen.block[spare], obedience[spare]) > MIN_EVIDENCE
        locator.levels[levels[spare][obeys]] = True
    return locator


def _size_odds(boxes: np.ndarray) -> np.ndarray:
    classes = np.array([_size_classes(boxes, n) for n in range(len(boxes))]).clip(max=SIZES - 1)
    counts = _smooth(np.stack([np.bincount(column, minlength=SIZES) for column in classes.T], 1), 0.8).T
    return np.log(2 * counts / counts.max(1, keepdims=True) + 1e-9).clip(UNLIKELY_SIZE, 0).astype(np.float32)


def _place_odds(player: np.ndarray, others: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Unlikely are the places of look-alikes, such as spare lives, and those off a line that the player keeps to."""
    odds = no_locator(shape).places
    maps = np.zeros((2, *odds.shape))
    for counts, centres in zip(maps, (player, others), strict=True):
        np.add.at(counts, tuple((centres // CELL).astype(int).T), 1)
        counts[:] = _smooth(_smooth(counts, 1).T, 1).T
    prior = 0.02 * len(player)
    odds += np.log((4 * maps[0] + prior) / (4 * maps[0] + maps[1] + prior)).clip(-3.5, 0)
    for axis in (0, 1):
        low, middle, high = np.quantile(player[:, axis], (0.15, 0.5, 0.85))
        if high - low <= CELL:
            off = np.abs((np.arange(odds.shape[axis]) + 0.5) * CELL - middle)
            odds -= np.expand_dims(((off - 2 * CELL) / 3).clip(0, 6), 1 - axis)
    return odds
