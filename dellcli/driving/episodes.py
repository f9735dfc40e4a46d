"""Telling from the picture and the score when a game is over. A console gives no other sign."""

from collections import deque
from typing import Literal

import numpy as np

from dellcli.envs.screen import EDGE

STILL_STEPS = 75  # over which a picture that hardly changes shows a game that is over. Many pause at a lost life
FLASHES = 3  # changes that are allowed for in that time, since a finished game cycles its colours

End = Literal["new game", "still", "no points", "time"]
GAME_OVER: tuple[End, ...] = ("new game", "still")  # the other two cut a game short


class Episode:
    """It is cut after `patience` steps without a point, as in an attract mode, and after `most_steps` in all."""

    def __init__(self, patience: int | None, most_steps: int | None) -> None:
        self._patience = patience
        self._most_steps = most_steps
        self._changes: deque[bool] = deque(maxlen=STILL_STEPS)
        self._before: np.ndarray | None = None
        self._paid_at = 0
        self.steps = 0
        self.points = 0

    def see(self, picture: np.ndarray, change: int) -> End | None:
        """Take a step's picture and the change in the score."""
        self.steps += 1
        if change > 0:
            self.points += change
            self._paid_at = self.steps
        self._changes.append(self._has_changed(picture[::2, ::2, 1].astype(np.int16)))
        if change < 0 and self.points:
            return "new game"
        if len(self._changes) == STILL_STEPS and sum(self._changes) <= FLASHES:
            return "still"
        if self._patience and self.steps - self._paid_at >= self._patience:
            return "no points"
        return "time" if self._most_steps and self.steps >= self._most_steps else None

    def _has_changed(self, picture: np.ndarray) -> bool:
        before, self._before = self._before, picture
        return before is None or before.shape != picture.shape or bool((np.abs(picture - before) > 2 * EDGE).any())
