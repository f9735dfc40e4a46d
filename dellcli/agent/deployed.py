"""An agent in one's own loop: an observation in, an action out."""

import logging
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from dellcli.agent.observations import latest_screen
from dellcli.agent.saved import SavedAgent
from dellcli.envs.console import colourless_levels, is_colourless
from dellcli.envs.games import known_game, split_variant
from dellcli.envs.play import Actor, random_actor
from dellcli.envs.rom import facts
from dellcli.envs.screen import SIZE, to_frames, to_grey
from dellcli.errors import DellError
from dellcli.runtime import compute
from dellcli.runtime.seeds import derive

log = logging.getLogger(__name__)

PAL_HEIGHT = 250  # of the screens that can lose their colour
WINDOW = 8  # frames from which the game is judged
LOOK_EVERY = 4


class DeployedAgent:
    """Keeps watching the screen, and changes policy when it recognises another game."""

    def __init__(self, saved: SavedAgent, seed: int = 0) -> None:
        self._saved, self._seed, self._steps = saved, seed, 0
        self._recent: deque[np.ndarray] = deque(maxlen=WINDOW)
        self._actor: Actor = random_actor(seed)
        self._fresh, self._settled, self._warned = True, False, False
        self._previous: np.ndarray | None = None  # tells a stack of three from a picture in colour
        self.task: int | None = None  # whose policy is playing
        self.known = False  # whether the latest frames were familiar
        self.confidence = 0.0
        self.copies: list[DeployedAgent] = []  # one for each environment of `batch`

    @property
    def game(self) -> str | None:
        """The label of the task whose policy is playing."""
        return self._saved.game_of(self.task)

    def reset(self) -> None:
        """Say that the next observation opens an episode."""
        self._fresh = True
        for copy in self.copies:
            copy.reset()

    def batch(self, observations: Any, reset: Any = None) -> np.ndarray:
        """An action for each environment of a vector. `reset`, bool (N,), marks those whose episode has just opened."""
        if isinstance(observations, tuple) and isinstance(observations[-1], dict):
            latest_screen(observations)  # which says to unpack it
        if len(self.copies) != len(observations):
            self.copies = [DeployedAgent(self._saved, derive(self._seed, n)) for n in range(len(observations))]
            for copy in self.copies[1:]:
                copy._warned = True
        if reset is not None and np.shape(reset) != (len(self.copies),):
            raise DellError(f"`reset` needs a value for each of the {len(self.copies)} environments.")
        for n in np.flatnonzero([] if reset is None else reset):
            self.copies[n].reset()
        return np.array([copy(observation) for copy, observation in zip(self.copies, observations, strict=True)])

    def __call__(self, observation: Any) -> int:
        """One of the 18 joystick actions, for an RGB or grey screen, or a stack of them."""
        screen = self._grey(latest_screen(observation, self._previous))
        self._previous = np.array(observation)
        frame = to_frames(screen[None])[0].copy()
        self._recent.append(frame)
        if self._saved.agent.full_screen and screen.shape == (SIZE, SIZE) and not self._warned:
            self._warned = True
            log.warning("This agent learned from whole screens, and plays better from them than from 84x84 frames.")
        if self._steps % LOOK_EVERY == 0:
            self._look()
        action = self._actor((screen if self._saved.agent.full_screen else frame)[None].copy(), np.array([self._fresh]))
        self._steps, self._fresh = self._steps + 1, False
        return int(action[0])

    def _grey(self, picture: np.ndarray) -> np.ndarray:
        if picture.ndim == 3 and len(picture) >= PAL_HEIGHT and is_colourless(picture):
            for label in self._saved.manifest.tasks.values():
                if (game := known_game(split_variant(label.game)[0])) and facts(game.rom).screen == picture.shape[:2]:
                    return colourless_levels(game.name)[picture[..., 0]]
        return to_grey(picture)

    def _look(self) -> None:
        identity = self._saved.agent.identify(np.stack(self._recent))
        self.known, self.confidence = identity.known, identity.confidence
        # An unfamiliar screen is more often a new level than a new game, so a recognised policy plays on.
        if identity.task not in (None, self.task) and (identity.known or not self._settled):
            assert identity.task is not None
            self.task, self._fresh = identity.task, True
            self._actor = self._saved.agent.actor(self.task, derive(self._seed, self._steps))
        self._settled |= identity.known


def load_agent(folder: Path | str, *, seed: int = 0, device: str = "cpu") -> DeployedAgent:
    """From an agent's folder, or that of a benchmark run."""
    return DeployedAgent(SavedAgent.load(Path(folder), compute.choose_device(device, heavy=False)), seed)
