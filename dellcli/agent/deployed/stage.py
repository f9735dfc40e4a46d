"""The one stage from an observation to the game's screen, ahead of the mapper, the detector and the policy."""

from typing import Any

import numpy as np

from dellcli.agent.deployed.observations import latest_screen
from dellcli.agent.deployed.repertoire import Actor, Repertoire
from dellcli.envs.screen import is_colourless, to_frames, to_grey
from dellcli.rl.player.inputs import Restoring, in_two_steps

PAL_HEIGHT = 250  # of the screens that can lose their colour


class ScreenStage:
    """It makes an observation grey, and has the policy in play restore it if it is a capture."""

    picture: np.ndarray  # the latest, uint8 (H, W), as the agent's policies and lessons take it
    screen: np.ndarray  # the same, restored

    def __init__(self, repertoire: Repertoire) -> None:
        self._repertoire = repertoire
        self._previous: np.ndarray | None = None  # tells a stack of three from a picture in colour
        self._policy: Restoring | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy that is sent to a worker starts its policy afresh."""
        return vars(self) | {"_policy": None}

    def show(self, observation: Any) -> None:
        grey = self._grey(latest_screen(observation, self._previous))
        self._previous = np.array(observation)
        self.picture = (grey if self._repertoire.full_screen else to_frames(grey[None])[0]).copy()
        self._restore()

    def play_by(self, actor: Actor | None) -> None:
        """From the latest picture on."""
        self._policy = None if actor is None else in_two_steps(actor)
        self._restore()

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
