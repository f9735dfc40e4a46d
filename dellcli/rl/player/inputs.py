"""A policy's way from pictures to its network's inputs, in two steps: restoring the screen, and reading it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

TOO_SMALL = "it cannot make out the sprites in 84x84 frames"  # the one trouble for which a loop is refused

Inputs = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Frames, uint8 (N, H, W), and a bool (N,) mask of new episodes -> a network's inputs, float32 (N, inputs)."""


@runtime_checkable
class Restoring(Protocol):
    """Inputs, or an actor, that can take the two steps apart, so that others can look at the screen between them."""

    @property
    def trouble(self) -> str | None:
        """Why it could not make out the first environment's latest picture, if it could not."""

    @property
    def background(self) -> np.ndarray | None:
        """The game's screen without its sprites, uint8 (H, W), if it holds one."""

    def meet_console(self, is_flat: bool) -> None:
        """From now on the pictures are another console's. Unless they are `flat`, all of them need restoring."""

    def restore(self, pictures: np.ndarray) -> np.ndarray:
        """The game's own screens, from pictures of them. Exact screens come back as they are."""

    def read(self, screens: np.ndarray, reset: np.ndarray) -> np.ndarray:
        """Do the rest of a call, with what `restore` gave."""

    def check_sight(self, action: int | None) -> None:
        """Have `trouble` cover exact screens too. Call it after each `read`, with the action if that is played."""


@dataclass(frozen=True)
class Unrestored:
    """Takes pictures as they come."""

    call: Inputs
    trouble = None
    background = None

    def meet_console(self, is_flat: bool) -> None:
        pass

    def restore(self, pictures: np.ndarray) -> np.ndarray:
        return pictures

    def read(self, screens: np.ndarray, reset: np.ndarray) -> np.ndarray:
        return self.call(screens, reset)

    def check_sight(self, action: int | None) -> None:
        pass


def in_two_steps(call: Inputs) -> Restoring:
    return call if isinstance(call, Restoring) else Unrestored(call)


def note_actions(inputs: object, actions: np.ndarray) -> None:
    """Tell inputs that allow for late actions which (N,) led to the next frames."""
    if listen := getattr(inputs, "note_actions", None):
        listen(actions)
