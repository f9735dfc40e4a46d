"""Restoring captured frames to the levels of one calibration, and leaving exact ones alone."""

import functools
from collections.abc import Mapping

import numpy as np

from dell_builtin.encoders.restoration.atlas import Atlas, stamp
from dell_builtin.encoders.restoration.filters import blurred, contrast
from dell_builtin.encoders.restoration.lens import MOST_NOISE, Chart, Lens
from dell_builtin.encoders.restoration.painting import Limits, Scene, paint, residual_of, sample
from dellcli import resized
from dellcli.rl import is_capture

# What a calibration holds besides, if it was fitted to captured frames.
CAPTURE = "capture."
REFERENCE = CAPTURE + "reference"  # uint8 (H, W): the background as the capture showed it
BLUR = CAPTURE + "blur"  # (2,): its blur, down and across
PALETTE = CAPTURE + "palette"  # bool (256,): the levels of sprites
ATLAS = tuple(f"{CAPTURE}atlas.{field}" for field in Atlas._fields)  # what it holds if it was fitted to exact ones

LIMITS = Limits()
USUAL_BLUR = 0.12
RINGING_REACH = 4  # pixels
FLOOR = 0.02  # the share of the background from which a level is a floor, which shows where something has gone
SPARE_LEVELS, SPARE_FAVOUR = slice(4, 256, 24), -16.0  # for what the calibration never saw
MIDDLE_CLASS = 4  # the classes before it went to commoner levels
OFTEN = -1.0  # the log odds from which the player is often at a place
FIRST_FRAMES = 4  # of a stream, in which a change of brightness alone is looked for


class Restorer:
    """For one vector of environments."""

    def __init__(self, calibration: Mapping[str, np.ndarray], limits: Limits = LIMITS) -> None:
        self.calibration = calibration
        self.background = np.array(calibration["background"])
        self.limits = limits
        self.lenses: list[Lens] = []
        self.is_always_needed = REFERENCE in calibration
        self._needed = np.zeros(0, bool)
        self._frames = 0

    def is_needed(self, frames: np.ndarray) -> np.ndarray:
        """bool (N,). Once it is for an environment, it stays so, since a blank frame of a video has no grain."""
        if len(self._needed) != len(frames):
            self._needed = np.zeros(len(frames), bool)
        self._needed |= self.is_always_needed
        is_early = self._frames < FIRST_FRAMES
        self._frames += 1
        if not self._needed.all() and (is_early or is_capture(frames)):
            signs = [(is_early and is_shaded(each, self.background)) or is_capture(each[None]) for each in frames]
            self._needed |= np.array(signs) & self._is_drawn
        return self._needed

    def __call__(self, frames: np.ndarray, needed: np.ndarray | None = None) -> np.ndarray:
        """uint8 (N, h, w), of any size -> uint8 (N, H, W). Those that are not `needed` are only resized."""
        if len(self.lenses) != len(frames):
            self.lenses = [Lens(self._chart) for _ in frames]
        screens = np.empty((len(frames), *self.background.shape), np.uint8)
        for env, frame in enumerate(np.require(frames, np.uint8, ["C", "W"])):
            lens, screen = self.lenses[env], screens[env]
            if needed is not None and not needed[env]:
                screen[:] = resized(frame, screen.shape)
                continue
            seen = lens.follow(sample(frame, screen.shape[0], screen.shape[1], self.limits.crisp))
            noise = min(lens.noise, MOST_NOISE / 2)  # more is a flash, which should be painted
            residual = residual_of(seen, self._scene.terms, lens.weights)
            screen[:] = paint(self._scene, residual, lens.shades, lens.blur, noise, self.limits)
            if self._atlas:
                look = lens.shades, lens.blur, noise
                stamp(screen, self.background, self._atlas, residual, *look, self.limits)
        return screens

    @property
    def trouble(self) -> str | None:
        """Why it could not restore the first environment's latest frame, if it could not."""
        return self.lenses[0].trouble if self.lenses else None

    @functools.cached_property
    def _is_drawn(self) -> bool:
        """If the background has grain of its own, grain is no sign of a capture."""
        return not is_capture(self.background[None])

    @functools.cached_property
    def _atlas(self) -> Atlas | None:
        return Atlas(*(np.array(self.calibration[name]) for name in ATLAS)) if ATLAS[0] in self.calibration else None

    @functools.cached_property
    def _chart(self) -> Chart:
        if REFERENCE in self.calibration:
            return Chart(self.calibration[REFERENCE].astype(np.float32), self.calibration[BLUR].astype(float), True)
        return Chart(blurred(self.background.astype(np.float32), USUAL_BLUR), np.full(2, USUAL_BLUR), False)

    @functools.cached_property
    def _scene(self) -> Scene:
        calibration, limits = self.calibration, self.limits
        is_player = calibration.get("levels", np.zeros(256, bool))
        is_floor = floors(self.background)
        favour = np.full(256, np.nan, np.float32)
        favour[SPARE_LEVELS] = SPARE_FAVOUR
        favour[is_floor] = 0
        if PALETTE in calibration:
            favour[calibration[PALETTE]] = 0
        else:
            seen = seen_levels(calibration["classes"])
            favour[seen] = limits.common * (MIDDLE_CLASS - calibration["classes"][seen].astype(int))
        favour[is_player] = np.fmax(favour[is_player], 1)
        palette = np.flatnonzero(np.isfinite(favour))
        reference = self._chart.terms[1]
        slack = limits.edge * contrast(reference) + limits.ringing * contrast(reference, RINGING_REACH)
        player_places = _player_places(calibration.get("places", np.zeros((1, 1))), self.background.shape)
        return Scene(
            self.background,
            self._chart.terms,
            slack,
            palette,
            favour[palette],
            is_player[palette],
            is_floor,
            player_places,
        )


def floors(background: np.ndarray) -> np.ndarray:
    """bool (256,)."""
    return np.bincount(background.ravel(), minlength=256) >= FLOOR * background.size


def _player_places(places: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """bool (H, W), from a coarse map of the log odds that the player is at each place."""
    rows, columns = (np.arange(new) * old // new for old, new in zip(places.shape, shape, strict=True))
    return np.ascontiguousarray((places > OFTEN)[rows][:, columns])


def seen_levels(classes: np.ndarray) -> np.ndarray:
    """The levels that sprites had when `classes` was fitted, some of which may be one too high.

    A calibration does not list them. But the levels that it never saw take the shared classes in turn, so those that it
    saw are the ones that break the turn.
    """
    shared = np.flatnonzero(np.bincount(classes) > 1).tolist()
    readings = []
    for turn in range(len(shared)):
        seen: list[int] = []
        for level, kind in enumerate(classes.tolist()):
            if kind != shared[(turn + level - len(seen)) % len(shared)]:
                seen.append(level)
        readings.append(seen)
    return np.array(min(readings, key=len), int)


def is_shaded(frame: np.ndarray, background: np.ndarray) -> bool:
    """Whether the frame is the background, a little brighter or darker all over and otherwise exact.

    A game that changes its colours leaves some as they were, or moves them by unrelated amounts.
    """
    if frame.shape != background.shape or not background[frame != background].any():
        return False
    levels = np.flatnonzero(np.bincount(background.ravel()) >= 32)
    if np.count_nonzero(levels) < 3:
        return False
    counts = np.array([np.bincount(frame[background == level], minlength=256) for level in levels])
    if (counts.max(1) < 0.6 * counts.sum(1)).any():
        return False
    changes = counts.argmax(1) - levels
    if not changes[levels > 32].all() or (np.abs(changes) > 4 + 0.1 * levels).any() or not changes.any():
        return False
    return bool(np.abs(np.polyval(np.polyfit(levels, changes, 1), levels) - changes).max() <= 0.75)
