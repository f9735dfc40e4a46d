"""What a deployed agent has seen of the game in front of it. All of it is of bounded size."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dellcli.recognition import Detector

LOOK_EVERY = 4  # steps
SECOND_LOOK = 200  # the step at which the mapper is asked again, with as many frames as the benchmark gives it
MOST_FRAMES = 400


class Look(NamedTuple):
    frame: np.ndarray  # 84x84
    is_strange: bool


@dataclass(eq=False)
class Visit:
    """A stay in one game."""

    detector: Detector
    family: int | None = None  # None while the mapper does not know the game
    confirmed: bool = False  # whether it needs no second look
    after_an_end: bool = False  # whether it began as an episode opened
    is_learned: bool = False  # whether a lesson has seen enough of it to be stored
    is_play: bool = True  # while it is not, as on a frozen picture, no frames are kept
    is_own_game: bool = False  # whether an episode has opened on it, as none does on a later level
    steps: int = 0
    frames: list[np.ndarray] = field(default_factory=list)  # that show the game, spread over the visit
    _window: deque[Look] = field(default_factory=deque)  # the latest looks, which may yet turn out to be another game's
    _offered: int = 0
    _stride: int = 1

    @property
    def settled(self) -> bool:
        """Until then, it may turn out to be a scene of the game before."""
        return self.is_learned or (self.family is not None and self.steps > SECOND_LOOK)

    @property
    def latest(self) -> list[np.ndarray]:
        return [look.frame for look in self._window]

    @property
    def is_in_doubt(self) -> bool:
        return any(look.is_strange for look in self._window)

    def look(self, frame: np.ndarray, opening: bool) -> None:
        self._window.append(Look(frame, not self.frames or self.detector.is_strange(frame, opening)))
        if len(self._window) > self.detector.window:
            oldest = self._window.popleft()
            self.detector.admit(oldest.frame)
            if self.is_play and not oldest.is_strange:
                self._keep(oldest.frame)

    def take_alarm(self) -> list[np.ndarray]:
        """The strange frames of the window, once they are enough."""
        strange = [look.frame for look in self._window if look.is_strange]
        if len(strange) < self.detector.patience:
            return []
        self.drop_window()
        return strange

    def drop_window(self) -> None:
        self._window.clear()

    def admit(self, frames: list[np.ndarray]) -> None:
        """These are known to show its game."""
        for frame in frames:
            self.detector.admit(frame)
            self._keep(frame)

    def recognises(self, frames: list[np.ndarray]) -> bool:
        return sum(self.detector.is_strange(frame, opening=True) for frame in frames) <= len(frames) / 2

    def is_intact_in(self, frames: list[np.ndarray]) -> bool:
        return bool(self.frames) and self.detector.is_intact(frames)

    def absorb(self, excursion: "Visit") -> None:
        """What was taken for a new game came back to this one, so it was a title screen, a flash or a level."""
        self.detector.absorb(excursion.detector, is_title=excursion.after_an_end and excursion.steps < SECOND_LOOK)

    def _keep(self, frame: np.ndarray) -> None:
        if self._offered % self._stride == 0:
            self.frames.append(frame)
        self._offered += 1
        if len(self.frames) == MOST_FRAMES:
            del self.frames[1::2]
            self._stride *= 2
