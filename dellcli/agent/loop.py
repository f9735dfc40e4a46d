"""An agent in one's own loop: an observation in, an action out. Nothing here imports torch or the emulator."""

import logging
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from dellcli.agent.observations import latest_screen
from dellcli.envs.screen import SIZE, is_colourless, to_frames, to_grey
from dellcli.errors import DellError
from dellcli.rl.player.grain import is_capture
from dellcli.rl.player.joystick import DIRECTION_OF
from dellcli.runtime.seeds import derive

log = logging.getLogger(__name__)

PAL_HEIGHT = 250  # of the screens that can lose their colour
WINDOW = 8  # frames from which the game is judged
LOOK_EVERY = 4
WITHOUT_BUTTON = ("Skiing", "LostLuggage")  # gymnasium's full action space holds only their nine directions
BLIND_LOOKS = 8  # in a row, after which 84x84 frames are refused
CHECK_EVERY = 16  # steps, between checks that a captured picture can be made out
USE_WRAP = "`agent.wrap(env)` gives it whole screens."

Actor = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Repertoire(Protocol):
    """The games that an agent knows, and its policies for them."""

    @property
    def full_screen(self) -> bool: ...

    def identify(self, frames: np.ndarray) -> tuple[int | None, bool, float]:
        """From 84x84 frames: the nearest task, whether the game is known, and the confidence that it is."""

    def actor(self, task: int, seed: int) -> Actor: ...

    def game_of(self, task: int | None) -> str | None: ...

    def colourless_levels(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """For a screen that has lost its colour, if a known game has screens of this shape."""

    def sees_in(self, frame: np.ndarray, task: int) -> bool:
        """Whether a policy that learned from whole screens can make anything of this 84x84 frame."""

    def trouble_seeing(self, screen: np.ndarray, task: int) -> str | None:
        """Why the task's policy cannot make out this captured screen, if it cannot."""


class Deployed:
    """What an agent that only plays has in common with one that learns."""

    def __init__(self, repertoire: Repertoire, seed: int = 0, joystick: bool = False) -> None:
        """With `joystick`, it answers with the joystick's 18 actions even in a game that has no button."""
        self._repertoire = repertoire
        self._seed = seed
        self._joystick = joystick
        self._steps = 0
        self._fresh = True
        self._previous: np.ndarray | None = None  # tells a stack of three from a picture in colour
        self.task: int | None = None  # whose policy is playing
        self.trouble: str | None = None  # why that policy cannot make out the picture, while it cannot
        self._familiar = False
        self._told: set[str] = set()
        self.confidence = 0.0
        self.copies: list[DeployedAgent] = []  # one for each environment of `batch`

    @property
    def known(self) -> bool:
        """Whether the latest frames were familiar, and the policy could make them out."""
        return self._familiar and not self.trouble

    @property
    def game(self) -> str | None:
        """The label of the task whose policy is playing."""
        return self._repertoire.game_of(self.task)

    def wrap(self, env: Any) -> Any:
        """An Atari environment of gymnasium's, or a vector of them, as the agent needs it. Use it in place of `env`."""
        from dellcli.envs.wrapping import wrap  # an exported agent may have no emulator

        wrapped = wrap(env)
        for each in (self, *self.copies):
            each._joystick = True
        return wrapped

    def reset(self) -> None:
        """Say that the next observation opens an episode."""
        for each in (self, *self.copies):
            each._fresh = True

    def __call__(self, observation: Any) -> int:
        """An action, for an RGB or grey screen, or a stack of them."""
        screen = self._grey(latest_screen(observation, self._previous))
        self._previous = np.array(observation)
        action = self._act(screen)
        if self._steps % CHECK_EVERY == 0:
            self._check_picture(screen)
        self._steps += 1
        self._fresh = False
        if not self._joystick and (self.game or "").partition("-")[0] in WITHOUT_BUTTON:
            return int(DIRECTION_OF[action])
        return action

    def _act(self, screen: np.ndarray) -> int:
        raise NotImplementedError

    def _check_picture(self, screen: np.ndarray) -> None:
        """Each cause is logged once."""
        self.trouble = None
        if self._familiar and self.task is not None and self._repertoire.full_screen and is_capture(screen[None]):
            self.trouble = self._repertoire.trouble_seeing(screen, self.task)
        if self.trouble and self.trouble not in self._told:
            self._told.add(self.trouble)
            log.warning("The policy for %s cannot see: %s.", self.game, self.trouble)

    def _grey(self, picture: np.ndarray) -> np.ndarray:
        has_lost_colour = picture.ndim == 3 and len(picture) >= PAL_HEIGHT and is_colourless(picture)
        levels = self._repertoire.colourless_levels(picture.shape[:2]) if has_lost_colour else None
        return to_grey(picture) if levels is None else levels[picture[..., 0]]


class DeployedAgent(Deployed):
    """Keeps watching the screen, and changes policy when it recognises another game."""

    def __init__(self, repertoire: Repertoire, seed: int = 0, joystick: bool = False) -> None:
        super().__init__(repertoire, seed, joystick)
        self._recent: deque[np.ndarray] = deque(maxlen=WINDOW)
        self._actor: Actor | None = None
        self._settled = False
        self._warned = False
        self._blind_looks = 0

    def __getstate__(self) -> dict[str, Any]:
        """A copy that is sent to a worker starts its policy afresh."""
        return vars(self) | {"_actor": None}

    def batch(self, observations: Any, reset: Any = None) -> np.ndarray:
        """An action for each environment of a vector. `reset`, bool (N,), marks those whose episode has just opened."""
        if isinstance(observations, tuple) and isinstance(observations[-1], dict):
            latest_screen(observations)  # which says to unpack it
        if len(self.copies) != len(observations):
            seeds = [derive(self._seed, n) for n in range(len(observations))]
            self.copies = [DeployedAgent(self._repertoire, seed, self._joystick) for seed in seeds]
            for copy in self.copies[1:]:
                copy._warned = True
        if reset is not None and np.shape(reset) != (len(self.copies),):
            raise DellError(f"`reset` needs a value for each of the {len(self.copies)} environments.")
        for n in np.flatnonzero([] if reset is None else reset):
            self.copies[n].reset()
        return np.array([copy(observation) for copy, observation in zip(self.copies, observations, strict=True)])

    def observe(self, reward: Any, terminated: Any, truncated: Any, info: Any = None) -> None:
        """This agent does not learn, so it notes only the end of an episode, in one environment or a batch."""
        ended = np.logical_or(terminated, truncated)
        if ended.ndim:
            for n in np.flatnonzero(ended):
                self.copies[n].reset()
        elif ended:
            self.reset()

    def _act(self, screen: np.ndarray) -> int:
        frame = to_frames(screen[None])[0].copy()
        self._recent.append(frame)
        if self._steps % LOOK_EVERY == 0:
            self._look()
            if self._repertoire.full_screen and screen.shape == (SIZE, SIZE):
                self._check_sight(frame)
        seed = derive(self._seed, self._steps)
        if self.task is None:
            return seed % len(DIRECTION_OF)
        if self._actor is None:
            self._actor = self._repertoire.actor(self.task, seed)
            self._fresh = True
        seen = screen if self._repertoire.full_screen else frame
        return int(self._actor(seen[None].copy(), np.array([self._fresh]))[0])

    def _look(self) -> None:
        task, self._familiar, self.confidence = self._repertoire.identify(np.stack(self._recent))
        # An unfamiliar screen is more often a new level than a new game, so a recognised policy plays on.
        if task not in (None, self.task) and (self._familiar or not self._settled):
            self.task = task
            self._actor = None
        self._settled |= self._familiar

    def _check_sight(self, frame: np.ndarray) -> None:
        if not self._warned:
            self._warned = True
            log.warning("This agent plays better from whole screens than from 84x84 frames. %s", USE_WRAP)
        if self.known and self.task is not None:
            self._blind_looks = 0 if self._repertoire.sees_in(frame, self.task) else self._blind_looks + 1
        if self._blind_looks >= BLIND_LOOKS:
            raise DellError(f"The policy for {self.game} cannot make out the sprites in 84x84 frames. {USE_WRAP}")
