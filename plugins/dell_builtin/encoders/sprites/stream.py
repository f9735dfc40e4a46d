"""Following the sprites and the player from frame to frame. It needs no torch, so a stored policy plays without."""

from collections.abc import Mapping

import numpy as np

from dell_builtin.encoders.restoration.restorer import Restorer
from dell_builtin.encoders.sprites.calibration import from_arrays
from dell_builtin.encoders.sprites.features import blank_memory, perceive
from dell_builtin.encoders.sprites.lateness import LONGEST, LagMeter
from dell_builtin.encoders.sprites.lookahead import ON_ITS_WAY, blank_trails, look_ahead
from dell_builtin.encoders.sprites.sight import Sight
from dellcli import resized, to_frame
from dellcli.rl import DIRECTION_OF, DIRECTIONS, TOO_SMALL

SMALL = (84, 84)
DOUBLED = (168, 168)  # the kernels need a width that is a multiple of 8
BLEND = 8  # a small frame's pixel is foreground if it is further than this from the shrunken background
MOST_FOREGROUND = 0.5  # with more, only grey levels tell the sprites apart, and shrinking has blended those


class SpriteStream:
    """For one vector of environments."""

    def __init__(self, calibration: Mapping[str, np.ndarray], looks_ahead: bool = False) -> None:
        self.calibration = from_arrays(calibration)
        self.restorer = Restorer(calibration)
        self.looks_ahead = looks_ahead
        self.memory = blank_memory(0)
        self.shrunken = to_frame(self.calibration.background).astype(np.int16)
        self._is_shrunken = False
        self._shape: tuple[int, ...] = ()
        self._sight: Sight | None = None
        self.anticipation = self.calibration.anticipation  # in decisions
        self._meter = LagMeter(self.calibration.lag, self.anticipation)
        self._is_foreign = False
        self._directions = np.zeros((1, LONGEST), int)  # of the latest actions, with the last at the end

    def __call__(self, frames: np.ndarray, reset: np.ndarray) -> np.ndarray:
        """uint8 (N, H, W) and a bool (N,) mask of new episodes -> float32 (N, SIZE), and then any look-ahead."""
        return self.read(self.restore(frames), reset)

    @property
    def background(self) -> np.ndarray:
        return self.calibration.background

    def meet_console(self, is_flat: bool) -> None:
        self._is_foreign = True
        self.restorer.is_always_needed |= not is_flat

    def note_actions(self, actions: np.ndarray) -> None:
        """(N,): those that led to the next frames."""
        earlier = self._directions if len(self._directions) == len(actions) else np.zeros((len(actions), LONGEST), int)
        self._directions = np.column_stack([earlier[:, 1:], DIRECTION_OF[actions]])

    def restore(self, pictures: np.ndarray) -> np.ndarray:
        needed = self.restorer.is_needed(pictures)
        return self.restorer(pictures, needed) if needed.any() else pictures

    def read(self, frames: np.ndarray, reset: np.ndarray) -> np.ndarray:
        if len(self.memory.counts) != len(frames):
            self.memory = blank_memory(len(frames))
            self.trails = blank_trails(len(frames), self.calibration.background.shape)
            reset = np.ones(len(frames), bool)
        if frames.shape != self._shape:  # another source, which has yet to be checked
            self._shape = frames.shape
            self._sight = None
        self._is_shrunken = frames.shape[1:] == SMALL and self.calibration.background.shape != DOUBLED
        self.screens = self._as_calibrated(frames)
        reset = np.array(reset)  # the kernels are compiled for one that can be written
        self._directions = self._directions * ~reset[:, None]
        self.memory.pushes[:] = self.calibration.moves[self._directions]
        features = perceive(self.calibration, self.screens, reset, self.memory, self.anticipation)
        if not self.looks_ahead:
            return features
        ahead = look_ahead(self.calibration, self.screens, reset, self.memory, self.trails)
        if self.calibration.anticipation:
            ahead[..., ON_ITS_WAY] = self._directions[:, -2, None] == np.arange(len(DIRECTIONS))
        return np.concatenate([features, ahead.reshape(len(frames), -1)], 1)

    def check_sight(self, action: int | None) -> None:
        self._sight = self._sight or Sight(self.calibration)
        self._sight.note(self.screens[0], self.memory, action)
        if action is not None and len(self.screens) == 1:  # several environments are a lesson, which fits its own
            place = self.memory.player[0] if self.memory.body[0, 0] else np.full(2, np.nan)
            self._meter.note(place, self.memory.pushes[0, -1])
            self.anticipation = self._meter.anticipation(self._is_foreign)

    @property
    def trouble(self) -> str | None:
        """Why it could not make out the sprites in the latest frame, if it could not."""
        if self._is_shrunken and np.mean(self.screens[0] != self.calibration.background) > MOST_FOREGROUND:
            return TOO_SMALL
        return self.restorer.trouble or (self._sight.trouble if self._sight else None)

    def _as_calibrated(self, frames: np.ndarray) -> np.ndarray:
        background = self.calibration.background
        if not self._is_shrunken:
            return resized(frames, background.shape)
        # Shrinking has blended the levels away. Size, place and motion must do, so all get the player's level.
        moved = resized(np.abs(frames - self.shrunken) > BLEND, background.shape)
        return np.where(moved, np.uint8(self.calibration.locator.levels.argmax() or 255), background)
