"""Fitting the sprite perception to a game, from random play and with no labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dell_builtin.encoders.restoration.restorer import CAPTURE
from dell_builtin.encoders.sprites.chooser import shipped_chooser
from dell_builtin.encoders.sprites.features import CLASSES, Calibration
from dell_builtin.encoders.sprites.fixtures import worst_fixture
from dell_builtin.encoders.sprites.lateness import PLAIN, UNKNOWN, floor_level, measure_answer, walls_stop
from dell_builtin.encoders.sprites.locator import REACH, Locator, no_locator, prior_odds
from dell_builtin.encoders.sprites.motion import no_motion, obedience, pushes_of
from dell_builtin.encoders.sprites.search import find_player, track
from dell_builtin.encoders.sprites.segmentation import BOTTOM, LEFT, LEVEL, RIGHT, TOP, centre, find_parts, merge
from dell_builtin.encoders.sprites.sightings import Boxes
from dellcli import DellError
from dellcli.rl import kernel

VERSION = 2  # of the features
BACKGROUND_FRAMES = 300
OWN_CLASSES = 5
LIKELY = -1.0  # the log odds from which a part of the background is the player
NO_LEVELS = np.zeros(256, bool)


@kernel
def _commonest(frames: np.ndarray) -> np.ndarray:
    """uint8 (T, H, W) -> (H, W): each pixel's commonest level."""
    _, height, width = frames.shape
    background = np.empty((height, width), np.uint8)
    for y in range(height):
        counts = np.zeros((width, 256), np.int32)
        for frame in frames:
            for x in range(width):
                counts[x, frame[y, x]] += 1
        for x in range(width):
            background[y, x] = counts[x].argmax()
    return background


def blank_calibration(shape: tuple[int, int]) -> Calibration:
    classes = (np.arange(256) % CLASSES).astype(np.uint8)
    return Calibration(np.zeros(shape, np.uint8), classes, no_locator(shape), *no_motion(), VERSION)


def find_background(frames: np.ndarray) -> np.ndarray:
    """uint8 (T, N, H, W) -> (H, W)."""
    flat = frames.reshape(-1, *frames.shape[2:])
    return _commonest(np.ascontiguousarray(flat[:: len(flat) // BACKGROUND_FRAMES + 1]))


def parts_of(frames: np.ndarray, background: np.ndarray, player_levels: np.ndarray = NO_LEVELS) -> Boxes:
    return [[find_parts(frame, background, player_levels, True) for frame in env] for env in frames.swapaxes(0, 1)]


def fit_calibration(frames: np.ndarray, stick: np.ndarray) -> Calibration:
    """From uint8 (T, N, H, W) frames and the (T, N, 2) stick directions, right and down, that led to them."""
    background = find_background(frames)
    parts = parts_of(frames, background)
    often = np.zeros(256, int)
    for each in (each for env in parts for each in env):
        often[merge(each.copy(), 0, True, True)[:, LEVEL]] += 1
    locator, motion = find_player(parts, stick[..., ::-1], background.shape, shipped_chooser())
    if np.abs(motion.moves).max() >= REACH:
        background = _without_player(background, locator)
    return _with_lag(Calibration(background, classes_of(often), locator, *motion, VERSION), parts, stick)


def _with_lag(calibration: Calibration, parts: Boxes, stick: np.ndarray) -> Calibration:
    places = track(calibration.locator, parts)
    pushes = pushes_of(calibration.moves, stick[..., ::-1])
    if (answer := measure_answer(places, pushes)) is None:
        return calibration
    has_walls = walls_stop(calibration.background, places, pushes, answer.lag)
    return calibration._replace(lag=answer.lag, anticipation=answer.anticipation, has_walls=has_walls)


def with_another_lag(calibration: Calibration, frames: np.ndarray, stick: np.ndarray) -> Calibration | None:
    """For frames whose actions are plainly later or sooner than its own were. Shapes are as for the fit."""
    if calibration.lag == UNKNOWN:
        return None
    now = _with_lag(calibration, parts_of(frames, calibration.background, calibration.locator.levels), stick)
    is_plain = abs(now.lag - calibration.lag) >= PLAIN
    return now if is_plain and now.anticipation != calibration.anticipation else None


def _without_player(background: np.ndarray, locator: Locator) -> np.ndarray:
    """A player that rested for most of the warm-up is in the background. One that leaps back there would be lost."""
    parts = find_parts(background, background, locator.levels, True)
    cleared = background.copy()
    for n, part in enumerate(parts):
        if prior_odds(locator, parts, n) > LIKELY:
            box = cleared[part[TOP] : part[BOTTOM], part[LEFT] : part[RIGHT]]
            box[box == part[LEVEL]] = floor_level(background, np.array(centre(parts, n), np.float32))
    return cleared


def is_caught(calibration: Calibration, frames: np.ndarray) -> bool:
    """Whether its track rests on a fixture in these (T, N, H, W) frames."""
    parts = parts_of(frames, calibration.background, calibration.locator.levels)
    return worst_fixture(track(calibration.locator, parts)) is not None


def classes_of(counts: np.ndarray) -> np.ndarray:
    """uint8 (256,), from how often sprites had each level.

    The commonest levels keep a class to themselves. Otherwise a prize that first appears after the warm-up could fall
    into the class of the commonest enemy, and be shunned for good.
    """
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    own = min(int(np.count_nonzero(counts)), OWN_CLASSES)
    return np.where(ranks < own, ranks, own + (ranks - own) % (CLASSES - own)).astype(np.uint8)


def obedience_of(calibration: Calibration, frames: np.ndarray, stick: np.ndarray) -> float:
    """By how many standard errors what it takes for the player follows the stick. Shapes are as for the fit."""
    parts = parts_of(frames, calibration.background, calibration.locator.levels)
    return obedience(track(calibration.locator, parts), stick[..., ::-1])


def to_arrays(calibration: Calibration) -> dict[str, np.ndarray]:
    own = calibration._asdict()
    types = {"version": np.int16, "lag": np.float32, "anticipation": np.float32, "has_walls": np.bool_}
    return own.pop("locator")._asdict() | own | {name: np.array(own[name], kind) for name, kind in types.items()}


def _as_compiled(array: np.ndarray) -> np.ndarray:
    """Another type or order would have the kernels compiled again."""
    return np.array(array, np.float32 if array.dtype.kind == "f" else None, order="C")


def from_arrays(stored: Mapping[str, np.ndarray]) -> Calibration:
    """A policy keeps floats as float16. One of version 1 names no version, and has no motion."""
    own = {name: each for name, each in stored.items() if not name.startswith(CAPTURE)}
    arrays = {name: _as_compiled(each) for name, each in own.items()}
    version = int(arrays.pop("version", 1))
    if version > VERSION:
        raise DellError(f"The policy reads version {version} of the sprite features. Upgrade DeLL to play it.")
    locator = Locator(*map(arrays.pop, Locator._fields))
    lateness = {name: arrays.pop(name).item() for name in Calibration._field_defaults if name in arrays}
    fields: dict[str, Any] = no_motion()._asdict() | arrays | lateness
    return Calibration(locator=locator, version=version, **fields)
