"""Finding the player in a warm-up. The chooser picks out its sightings, and a locator is fitted to those."""

import numpy as np

from dell_builtin.encoders.sprites.chooser import SUREST, Chooser
from dell_builtin.encoders.sprites.evidence import evidence
from dell_builtin.encoders.sprites.fixtures import is_at, last_seen, worst_fixture
from dell_builtin.encoders.sprites.locator import CELL, SIZES, Locator, locate, no_locator, size_classes
from dell_builtin.encoders.sprites.motion import MIN_EVIDENCE, Motion, fit_motion, obedience
from dell_builtin.encoders.sprites.segmentation import LEVEL, centre
from dell_builtin.encoders.sprites.sightings import Boxes, Sightings, follow
from dellcli.rl import NEAR_PLAYER, kernel

SUSPECTS = 4  # grey levels
FAINT = 0.1  # the share of the likeliest level's chances under which a level is no suspect
MIN_AGREEMENT = 0.25  # the share of frames. With as much, it is the player even if it obeys no direction
AGREEMENT_WORTH = 20  # in standard errors of obedience
DOUBT = 2.5  # log odds, under those of a level's surest sightings, from which one is a look-alike
UNLIKELY_SIZE = -2.0  # log odds
FEWEST_RECOLOURED = 5  # sightings, beside a hundredth of the player's
PURITY = 0.3  # the share of a further level's parts of the right size that must be the player
# The share of the player's sightings that may lie to one side of its line: as a rule, and where fixtures misled.
MISTAKEN, OFTEN_MISTAKEN = 0.15, 0.3
ROUNDS = 3  # of ruling out fixtures, since a track that is freed from one may be caught by the next
NO_WORSE = 0.9  # the share of its obedience that a track must keep without them
RULED_OUT = -20.0  # log odds
PRIOR = 0.02  # of the player's sightings: what is added to each count


def find_player(parts: Boxes, stick: np.ndarray, shape: tuple[int, ...], chooser: Chooser) -> tuple[Locator, Motion]:
    """`stick` is (T, N, 2): the directions, down and right, that led to the frames.

    Each suspect level gets a locator. The one is kept whose track best follows the stick and agrees with the chooser.
    """
    seen = follow(parts, stick)
    best = 0.0, no_locator(shape), np.zeros(stick.shape)
    if len(seen.boxes):
        log_odds = chooser(evidence(seen, shape))
        chances = np.exp(log_odds) / (1 + np.bincount(seen.frame, np.exp(log_odds))[seen.frame])
        for level in _suspects(seen, chances):
            locator, places, obeys = _tracked(level, seen, log_odds, parts, shape)
            agrees = _agreement(seen, chances, places, locator.home)
            merit = obeys + AGREEMENT_WORTH * agrees
            if (obeys >= MIN_EVIDENCE or agrees >= MIN_AGREEMENT) and merit > best[0]:
                best = merit, locator, places
    _, locator, places = best
    return locator, fit_motion(places, seen.drift(), stick)


def _tracked(
    level: int, seen: Sightings, log_odds: np.ndarray, parts: Boxes, shape: tuple[int, ...]
) -> tuple[Locator, np.ndarray, float]:
    """A level's locator, its track and that track's obedience.

    A fixture can catch the track, and then holds it, since it is always where the player was last seen. So fixtures are
    ruled out, unless the rest does not obey the stick, as when a ship turns on the spot.
    """
    locator = _locator_of(level, seen, log_odds, shape)
    places = track(locator, parts)
    first = locator, places, obedience(places, seen.stick)
    cells = (np.moveaxis(np.indices(locator.places.shape), 0, -1) + 0.5) * CELL
    fixtures: list[np.ndarray] = []
    for _ in range(ROUNDS):
        if (found := worst_fixture(places)) is None:
            break
        fixtures.append(found)
        is_fixture = is_at(seen.centres, fixtures)
        if is_fixture[seen.boxes[:, LEVEL] == level].all():
            return first
        locator = _locator_of(level, seen, np.where(is_fixture, -SUREST, log_odds), shape, OFTEN_MISTAKEN)
        locator.places[is_at(cells, fixtures)] = RULED_OUT
        places = track(locator, parts)
    if not fixtures:
        return first
    obeys = obedience(places, seen.stick)
    return (locator, places, obeys) if obeys >= max(MIN_EVIDENCE, NO_WORSE * first[2]) else first


def track(locator: Locator, parts: Boxes) -> np.ndarray:
    """(T, N, 2): where it puts the player, or NaN."""
    places = np.full((len(parts[0]), len(parts), 2), np.nan)
    for env, frames in enumerate(parts):
        last = locator.home.copy()
        for step, boxes in enumerate(frames):
            if (found := locate(locator, boxes, last)) >= 0:
                places[step, env] = last[:] = centre(boxes, found)
    return places


def _suspects(seen: Sightings, chances: np.ndarray) -> list[int]:
    totals = np.bincount(seen.boxes[:, LEVEL], chances)
    likeliest = np.argsort(-totals, kind="stable")[:SUSPECTS]
    return [int(level) for level in likeliest if totals[level] >= FAINT * totals.max()]


def _agreement(seen: Sightings, chances: np.ndarray, places: np.ndarray, home: np.ndarray) -> float:
    """The share of frames in which the track is on the player, as far as the chooser can tell."""
    held = last_seen(places)
    held = np.where(np.isnan(held), home, held)
    near = (np.abs(seen.centres - seen.of_rows(held)) <= NEAR_PLAYER).all(1)
    return float(chances[near].sum() / seen.frames)


def _locator_of(
    level: int, seen: Sightings, log_odds: np.ndarray, shape: tuple[int, ...], mistaken: float = MISTAKEN
) -> Locator:
    levels = seen.boxes[:, LEVEL]
    classes = _size_classes(seen.boxes)
    player = _best_of_each_frame(seen, log_odds, levels == level)
    player = player[log_odds[player] >= _least_odds(log_odds[player])]
    sizes = _size_odds(classes[player])

    # The player may change colour: in frames without it, another level may take its size and its part.
    fits = sizes[np.arange(3), classes].sum(1) > UNLIKELY_SIZE
    others = _best_of_each_frame(seen, log_odds, ~np.isin(seen.frame, seen.frame[player]))
    others = others[(log_odds[others] > 0) & fits[others]]
    counts = np.bincount(levels[others], minlength=256)
    own = (counts > FEWEST_RECOLOURED + len(player) / 100) & (
        counts > PURITY * np.bincount(levels[fits], minlength=256)
    )
    own[level] = True
    player = np.concatenate([player, others[own[levels[others]]]])

    look_alikes = np.setdiff1d(np.flatnonzero(own[levels] & (log_odds < _least_odds(log_odds[player]))), player)
    sizes += _rarity(_size_counts(classes[player]), _size_counts(classes[look_alikes]), len(player)).clip(-1, 0)
    places = _place_odds(seen.centres[player], seen.centres[look_alikes], shape, mistaken)
    return Locator(own, sizes, places, np.median(seen.centres[player], 0).astype(np.float32))


def _best_of_each_frame(seen: Sightings, log_odds: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(eligible)
    ranked = rows[np.argsort(-log_odds[rows], kind="stable")]
    return ranked[np.unique(seen.frame[ranked], return_index=True)[1]]


def _least_odds(log_odds: np.ndarray) -> float:
    return float(np.quantile(log_odds, 0.9, method="lower")) - DOUBT


@kernel
def _size_classes(boxes: np.ndarray) -> np.ndarray:
    """(rows, 3)."""
    classes = np.empty((len(boxes), 3), np.int64)
    for n in range(len(boxes)):
        for axis, size in enumerate(size_classes(boxes, n)):
            classes[n, axis] = min(size, SIZES - 1)
    return classes


def _size_counts(classes: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(column, minlength=SIZES) for column in classes.T])


def _size_odds(classes: np.ndarray) -> np.ndarray:
    counts = _smooth(_size_counts(classes).T, 0.8).T
    return np.log(2 * counts / counts.max(1, keepdims=True) + 1e-9).clip(UNLIKELY_SIZE, 0).astype(np.float32)


def _rarity(player: np.ndarray, look_alikes: np.ndarray, sightings: int) -> np.ndarray:
    """Log odds, from counts: under 0 where look-alikes far outnumber the player."""
    ours = 4 * player + PRIOR * sightings
    return np.log(ours / (ours + look_alikes))


def _smooth(counts: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur along the first axis."""
    places = np.arange(len(counts))
    return np.exp(-((places[:, None] - places) ** 2) / (2 * sigma**2)) @ counts


def _place_odds(player: np.ndarray, others: np.ndarray, shape: tuple[int, ...], mistaken: float) -> np.ndarray:
    """Unlikely are the places of look-alikes, such as spare lives, and those off a line that the player keeps to."""
    odds = no_locator(shape).places
    maps = np.zeros((2, *odds.shape))
    for counts, centres in zip(maps, (player, others), strict=True):
        np.add.at(counts, tuple((centres // CELL).astype(int).T), 1)
        counts[:] = _smooth(_smooth(counts, 1).T, 1).T
    odds += _rarity(maps[0], maps[1], len(player)).clip(-3.5, 0)
    for axis in (0, 1):
        low, middle, high = np.quantile(player[:, axis], (mistaken, 0.5, 1 - mistaken))
        if high - low <= CELL:
            off = np.abs((np.arange(odds.shape[axis]) + 0.5) * CELL - middle)
            odds -= np.expand_dims(((off - 2 * CELL) / 3).clip(0, 6), 1 - axis)
    return odds
