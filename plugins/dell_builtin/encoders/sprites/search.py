"""Finding the player with no labels: it is the part that moves where the stick points."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dell_builtin.encoders.sprites.locator import CELL, SIZES, Locator, locate, no_locator, prior_odds, size_classes
from dell_builtin.encoders.sprites.motion import BLOCK, MIN_EVIDENCE, Motion, fit_motion, obedience
from dell_builtin.encoders.sprites.segmentation import AREA, BOTTOM, LEFT, LEVEL, RIGHT, TOP, centre, match
from dellcli.rl import kernel

Parts = list[list[np.ndarray]]  # the boxes of each environment's frames

BRISK = 2  # pixels in a decision. A faster move is no more obedient
SUSPECTS = 6  # of which at most two share a level
OCTAVES = 1.5  # of area, to a group by size
BAND = 24  # pixels to a group by row or by column
SPLITS = 64  # more groups than a level can have
SUSPICION = 2.5  # in standard errors, as are the next two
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
    moves: np.ndarray  # (rows, 2)
    obedience: np.ndarray  # (rows, 7): agreement with the stick, under each way in which it may be wired

    @property
    def centres(self) -> np.ndarray:
        return (self.boxes[:, [TOP, LEFT]] + self.boxes[:, [BOTTOM, RIGHT]]) / 2


def _follow(parts: Parts, stick: np.ndarray) -> Sightings:
    columns = []
    count = 0
    for env, frames in enumerate(parts):
        before = frames[0][:0]
        tracks = np.zeros(0, int)
        for step, now in enumerate(frames):
            moves, tracks = _link(now, before, tracks, count)
            columns.append((now, np.full(len(now), env * len(frames) + step), tracks, moves))
            before = now
            count += len(now)
    boxes, frame, track, moves = map(np.concatenate, zip(*columns, strict=True))
    y, x = (stick - stick.mean((0, 1))).swapaxes(0, 1).reshape(-1, 2)[frame].T
    down, right = (moves / BRISK).clip(-1, 1).T
    obedience = np.stack([x * right + y * down, x * right, y * down, x * down, -x * down, y * right, -y * right], 1)
    return Sightings(boxes, frame, track, frame // BLOCK, moves, obedience)


@kernel
def _link(now: np.ndarray, before: np.ndarray, tracks: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    """Each part's move and its track. New tracks are numbered from `first`."""
    moves = np.zeros((len(now), 2))
    own = first + np.arange(len(now))
    for n, origin in enumerate(match(now, before)):
        if origin >= 0:
            own[n] = tracks[origin]
            for axis, (near, far) in enumerate(((TOP, BOTTOM), (LEFT, RIGHT))):
                # Both edges must move, since a rope or a beam that only grows is not the player.
                one, other = now[n, near] - before[origin, near], now[n, far] - before[origin, far]
                moves[n, axis] = max(min(one, other), min(max(one, other), 0))
    return moves, own


def _evidence(groups: np.ndarray, blocks: np.ndarray, obedience: np.ndarray) -> np.ndarray:
    """For each row, by how many standard errors its group obeys the stick. `obedience` may have several wirings."""
    _, group = np.unique(groups, return_inverse=True)
    cells, cell = np.unique(group * (blocks.max() + 1) + blocks, return_inverse=True)
    owner = cells // (blocks.max() + 1)

    def of_wiring(agreement: np.ndarray) -> np.ndarray:
        sums = np.bincount(cell, agreement)
        return (np.bincount(owner, sums) / np.sqrt(np.bincount(owner, sums**2) + 2))[group]

    return np.apply_along_axis(of_wiring, 0, obedience)


def _smooth(counts: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur along the first axis."""
    places = np.arange(len(counts))
    return np.exp(-((places[:, None] - places) ** 2) / (2 * sigma**2)) @ counts


def find_player(parts: Parts, stick: np.ndarray, shape: tuple[int, ...]) -> tuple[Locator, Motion]:
    """`stick` is (T, N, 2): the directions, down and right, that led to the frames.

    Each suspect gets a locator, and the one whose track then follows the stick best is kept. So a spare life or a
    bullet that looked obedient by chance loses to the player.
    """
    seen = _follow(parts, stick)
    locators = [found for suspect in _suspects(seen) if (found := _locator_of(suspect, seen, shape))]
    tracks = [track(each, parts) for each in locators]
    evidence = [obedience(places, stick) for places in tracks]
    drift = _drift(seen, stick.shape)
    if max(evidence, default=0) < MIN_EVIDENCE:
        return no_locator(shape), fit_motion(np.zeros_like(drift), drift, stick)
    best = int(np.argmax(evidence))
    return locators[best], fit_motion(tracks[best], drift, stick)


def track(locator: Locator, parts: Parts) -> np.ndarray:
    """(T, N, 2): where it puts the player, or NaN."""
    places = np.full((len(parts[0]), len(parts), 2), np.nan)
    for env, frames in enumerate(parts):
        last = locator.home.copy()
        for step, boxes in enumerate(frames):
            if (found := locate(locator, boxes, last)) >= 0:
                places[step, env] = last[:] = centre(boxes, found)
    return places


def _drift(seen: Sightings, shape: tuple[int, ...]) -> np.ndarray:
    """(T, N, 2): the mean move of each frame's parts, where most of them go one way."""
    steps, envs, _ = shape
    counts = np.bincount(seen.frame, minlength=steps * envs)
    drift = np.zeros((steps * envs, 2))
    for axis, moves in enumerate(seen.moves.T):
        agreeing = np.abs(np.bincount(seen.frame, np.sign(moves), len(drift)))
        scrolls = (agreeing > 1) & (2 * agreeing >= counts)
        drift[:, axis] = scrolls * np.bincount(seen.frame, moves, len(drift)) / agreeing.clip(min=1)
    return drift.reshape(envs, steps, 2).swapaxes(0, 1)


class Suspect(NamedTuple):
    """A group of sightings that obeys the stick."""

    evidence: float
    level: int
    members: np.ndarray  # bool, for each sighting
    obedience: np.ndarray  # of each sighting, under the wiring that this group obeys


def _suspects(seen: Sightings) -> list[Suspect]:
    """A level alone may be shared with a crowd of other things, so it is also tried by size and by place."""
    if not len(seen.boxes):
        return []
    levels = seen.boxes[:, LEVEL]
    by_size = np.log2(seen.boxes[:, AREA] + 2) // OCTAVES
    by_row, by_column = (seen.centres // BAND).T
    suspects = []
    for split in (by_size, by_row, by_column, 0):
        groups = levels * SPLITS + split
        evidence = _evidence(groups, seen.block, seen.obedience)
        best = evidence.max(1)
        while (strongest := best[row := best.argmax()]) > SUSPICION:
            suspects.append(
                Suspect(strongest, levels[row], groups == groups[row], seen.obedience[:, evidence[row].argmax()])
            )
            best[levels == levels[row]] = 0
    ranked = sorted(suspects, key=lambda each: -each.evidence)
    return [each for n, each in enumerate(ranked) if [other.level for other in ranked[:n]].count(each.level) < 2][
        :SUSPECTS
    ]


def _locator_of(suspect: Suspect, seen: Sightings, shape: tuple[int, ...]) -> Locator | None:
    player = _sightings_of(suspect, seen)
    if not len(player):
        return None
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
