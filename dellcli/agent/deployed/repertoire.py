"""What a deployed agent asks of the games that it knows. A stored agent and an export both answer."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from dellcli.config import ComponentConfig
from dellcli.recognition import Identity
from dellcli.rl.player.inputs import Inputs as Actor


class Repertoire(Protocol):
    @property
    def full_screen(self) -> bool: ...

    @property
    def detector(self) -> ComponentConfig | None:
        """The one that the agent was made with, if it names one."""

    @property
    def tasks(self) -> Sequence[int]: ...

    def identify(self, frames: np.ndarray) -> Identity:
        """From 84x84 frames. Of several tasks that look the same, it names the first."""

    def actor(self, task: int, seed: int) -> Actor: ...

    def game_of(self, task: int | None) -> str | None: ...

    def colourless_levels(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """For a screen that has lost its colour, if a known game has screens of this shape."""
