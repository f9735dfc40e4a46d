"""Finding the player with no labels: it is the part that moves where the stick points."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from dell_builtin.encoders.sprites.locator import CELL, SIZES, Locator, no_locator, prior_odds, size_classes
from dell_builtin.encoders.sprites.segmentation import AREA, BOTTOM, LEFT, LEVEL, RIGHT, TOP, match

BLOCK = 8  # decisions that count as one observation, since both the stick and motion persist
OCTAVES = 1.5  # of area, to a group by size
BAND = 24  # pixels to a group by row or by column
SPLITS = 64  # more groups than a level can have
MIN_EVIDENCE = 3.5  # in standard errors, as are the next two. With less, nothing obeys the stick
MEMBERSHIP = 0.5  # what a sighting gains from being in the suspect's own group
MIN_MERIT = 0.8
UNLIKELY_SIZE = -2.0  # log odds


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


def fit_locator(parts: list[list[np.ndarray]], stick: np.ndarray, shape: tuple[int, ...]) -> Locator:
    """From the parts of each environment's frames, and the (T, N, 2) stick directions that led to them."""
    seen = _follow(parts, stick - stick.mean((0, 1)))
    suspect = _most_obedient(seen)
    if suspect is None or not len(player := _sightings_of(suspect, seen)):
        return no_locator(shape)
    same_level = seen.boxes[:, LEVEL] == suspect.level
    look_alikes = np.setdiff1d(np.flatnonzero(same_level & np.isin(seen.frame, seen.frame[player])), player)
    locator = Locator(
        levels=np.arange(256) == suspect.level,
        sizes=_size_odds(seen.boxes[player]),
        places=_place_odds(seen.centres[player], seen.centres[look_alikes], shape),
        home=np.median(seen.centres[player], 0).astype(np.float32),
    )
    locator.levels[_other_levels(locator, suspect, seen)] = True
    return locator


class Suspect(NamedTuple):
    """The group of sightings that obeys the stick best."""

    level: int
    members: np.ndarray  # bool, for each sighting
    obedience: np.ndarray  # of each sighting, under the wiring that this group obeys


def _most_obedient(seen: Sightings) -> Suspect | None:
    """A level alone may be shared with a crowd of other things, so it is also tried by size and by place."""
    if not len(seen.boxes):
        return None
    levels = seen.boxes[:, LEVEL]
    by_size = np.log2(seen.boxes[:, AREA] + 2) // OCTAVES
    by_row, by_column = (seen.centres // BAND).T
    groupings = [levels * SPLITS + split for split in (by_size, by_row, by_column, 0)]
    trials = list(product(groupings, seen.obedience.T))
    evidence = np.stack([_evidence(groups, seen.block, obedience) for groups, obedience in trials])
    trial, row = np.unravel_index(evidence.argmax(), evidence.shape)
    if evidence[trial, row] < MIN_EVIDENCE:
        return None
    groups, obedience = trials[trial]
    return Suspect(levels[row], groups == groups[row], obedience)


def _sightings_of(suspect: Suspect, seen: Sightings) -> np.ndarray:
    """In each frame the player is the part of the suspect's level whose whole track obeys best."""
    merit = _evidence(seen.track, np.arange(len(seen.track)), suspect.obedience) + MEMBERSHIP * suspect.members
    eligible = np.flatnonzero((seen.boxes[:, LEVEL] == suspect.level) & (merit > MIN_MERIT) & (suspect.obedience != 0))
    ranked = eligible[np.argsort(-merit[eligible], kind="stable")]
    return ranked[np.unique(seen.frame[ranked], return_index=True)[1]]


def _other_levels(locator: Locator, suspect: Suspect, seen: Sightings) -> np.ndarray:
    """The player may change colour: in frames without its level, another level may take its size, place and part."""
    levels = seen.boxes[:, LEVEL]
    without = np.flatnonzero(~np.isin(seen.frame, seen.frame[levels == suspect.level]))
    fitting = [n for n in without.tolist() if prior_odds(locator, seen.boxes, n) > UNLIKELY_SIZE]
    if not fitting:
        return levels[:0]
    return levels[fitting][_evidence(levels[fitting], seen.block[fitting], suspect.obedience[fitting]) > MIN_EVIDENCE]


def _size_odds(boxes: np.ndarray) -> np.ndarray:
    classes = np.array([size_classes(boxes, n) for n in range(len(boxes))]).clip(max=SIZES - 1)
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
