"""Following the sprites and the player from frame to frame. It needs no torch, so a stored policy plays without."""

from collections.abc import Mapping

import numpy as np

from dell_builtin.encoders.restoration.restorer import Restorer
from dell_builtin.encoders.sprites.calibration import from_arrays
from dell_builtin.encoders.sprites.features import blank_memory, perceive
from dell_builtin.encoders.sprites.lookahead import blank_trails, look_ahead
from dell_builtin.encoders.sprites.sight import Sight
from dellcli import resized, to_frame
from dellcli.rl import TOO_SMALL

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

    def __call__(self, frames: np.ndarray, reset: np.ndarray) -> np.ndarray:
        """uint8 (N, H, W) and a bool (N,) mask of new episodes -> float32 (N, SIZE), and then any look-ahead."""
        return self.read(self.restore(frames), reset)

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
        features = perceive(self.calibration, self.screens, reset, self.memory)
        if not self.looks_ahead:
            return features
        ahead = look_ahead(self.calibration, self.screens, reset, self.memory, self.trails)
        return np.concatenate([features, ahead.reshape(len(frames), -1)], 1)

    def check_sight(self, action: int | None) -> None:
        self._sight = self._sight or Sight(self.calibration)
        self._sight.note(self.screens[0], self.memory, action)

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
