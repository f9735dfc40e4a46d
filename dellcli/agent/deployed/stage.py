"""The one stage from an observation to the game's screen, ahead of the mapper, the detector and the policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dellcli.agent.deployed.observations import latest_screen
from dellcli.agent.deployed.repertoire import Actor, Repertoire
from dellcli.agent.finding.finder import ScreenFinder
from dellcli.agent.finding.fit import Fit
from dellcli.envs.screen import PAL_HEIGHT, is_colourless, to_frames, to_grey
from dellcli.recognition import Identity
from dellcli.rl.player.inputs import Restoring, in_two_steps


@dataclass(frozen=True)
class Backgrounds:
    """A repertoire, as a finder needs it."""

    repertoire: Repertoire

    @property
    def tasks(self) -> Sequence[int]:
        return self.repertoire.tasks

    def background(self, task: int) -> np.ndarray | None:
        return in_two_steps(self.repertoire.actor(task, 0)).background if self.repertoire.full_screen else None

    def identify(self, frames: np.ndarray) -> Identity:
        return self.repertoire.identify(frames)


class ScreenStage:
    """It finds the game in an observation, makes that grey, and has the policy in play restore a capture."""

    observed: np.ndarray  # the latest picture as it came, grey or RGB
    picture: np.ndarray  # the game's part of it, uint8 (H, W), as the agent's policies and lessons take it
    screen: np.ndarray  # the same, restored

    def __init__(self, repertoire: Repertoire, corners: np.ndarray | None = None) -> None:
        self._repertoire = repertoire
        self._finder = ScreenFinder(Backgrounds(repertoire), corners)
        self._previous: np.ndarray | None = None  # tells a stack of three from a picture in colour
        self._policy: Restoring | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy that is sent to a worker starts its policy afresh."""
        return vars(self) | {"_policy": None}

    def show(self, observation: Any, task: int | None = None, is_exact: bool = False) -> bool:
        """`task` is the known one that is in play. Returns whether the game has just been found somewhere else."""
        self.observed = latest_screen(observation, self._previous)
        self._previous = np.array(observation)
        has_moved = not is_exact and self._finder.see(self.observed, task)
        grey = self.fit.screen(self.observed) if self.fit and not is_exact else self._grey(self.observed)
        self.picture = (grey if self._repertoire.full_screen else to_frames(grey[None])[0]).copy()
        self._restore()
        return has_moved

    def play_by(self, actor: Actor | None) -> None:
        """From the latest picture on."""
        self._policy = None if actor is None else in_two_steps(actor)
        if self._policy and self.fit:
            self._policy.meet_console(self.fit.is_flat)
        self._restore()

    def stop(self) -> None:
        """No policy is in play."""
        self._policy = None

    @property
    def fit(self) -> Fit | None:
        """Where the game is in the picture, unless that is taken as it comes."""
        return self._finder.fit

    @property
    def has_policy(self) -> bool:
        return self._policy is not None

    @property
    def trouble(self) -> str | None:
        """Why the policy cannot make out the picture, while it cannot."""
        return self._policy.trouble if self._policy else None

    def recognisable(self) -> np.ndarray:
        """What the mapper and the detector are to see. Restoring would paint the wrong game over another's picture."""
        return self.picture if self.trouble else self.screen

    def act(self, reset: bool, steers: bool = True) -> int:
        """Unless it `steers`, the action goes nowhere, and the player is not expected to follow it."""
        assert self._policy is not None
        action = int(self._policy.read(self.screen[None].copy(), np.array([reset]))[0])
        self._policy.check_sight(action if steers else None)
        return action

    def _restore(self) -> None:
        self.screen = self._policy.restore(self.picture[None])[0] if self._policy else self.picture

    def _grey(self, picture: np.ndarray) -> np.ndarray:
        has_lost_colour = picture.ndim == 3 and len(picture) >= PAL_HEIGHT and is_colourless(picture)
        levels = self._repertoire.colourless_levels(picture.shape[:2]) if has_lost_colour else None
        return to_grey(picture) if levels is None else levels[picture[..., 0]]
