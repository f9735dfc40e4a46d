"""An agent in one's own loop: an observation in, an action out. Nothing here imports torch or the emulator."""

import logging
from functools import partial
from typing import Any

import numpy as np

from dellcli.agent.deployed.follower import Follower
from dellcli.agent.deployed.observations import latest_screen
from dellcli.agent.deployed.repertoire import Repertoire
from dellcli.agent.deployed.stage import ScreenStage
from dellcli.agent.finding.drawing import draw_fit
from dellcli.agent.finding.fit import Fit
from dellcli.config import ComponentConfig
from dellcli.envs.screen import SIZE
from dellcli.errors import DellError
from dellcli.registry.components import class_of, options_of
from dellcli.rl.player.inputs import TOO_SMALL
from dellcli.rl.player.joystick import DIRECTION_OF
from dellcli.runtime.seeds import derive

log = logging.getLogger(__name__)

DEFAULT_DETECTOR = ComponentConfig(kind="detector", name="layouts", options={})
WITHOUT_BUTTON = ("Skiing", "LostLuggage")  # gymnasium's full action space holds only their nine directions
BLIND_STEPS = 32  # in a row, after which 84x84 frames are refused
USE_WRAP = "`agent.wrap(env)` gives it whole screens."


def check_ends(terminated: Any, truncated: Any) -> None:
    for flag in (terminated, truncated):
        if np.asarray(flag).dtype.kind not in "biuf":
            raise DellError(
                f"`terminated` and `truncated` must be true or false, unlike a {type(flag).__name__}. Call "
                "`observe(reward, terminated, truncated, info)`, or in old Gym `observe(reward, done, False, info)`."
            )


class Deployed:
    """What an agent that only plays has in common with one that learns."""

    is_eager: bool  # as `Follower` has it

    def __init__(
        self,
        repertoire: Repertoire,
        seed: int = 0,
        joystick: bool = False,
        detector: ComponentConfig | None = None,
        corners: np.ndarray | None = None,
    ) -> None:
        """With `joystick`, it answers with the joystick's 18 actions even in a game that has no button."""
        self._repertoire = repertoire
        self._seed = seed
        self._joystick = joystick
        self._detector = detector or repertoire.detector or DEFAULT_DETECTOR
        self._corners = corners
        self._stage = ScreenStage(repertoire, corners)
        self.has_exact_screens = False  # if it is told so, it never looks for the game within a picture
        self._follower = self._new_follower()
        self._is_in_a_step = False  # it stays true if Ctrl-C or an error cuts one short
        self._steps = 0
        self._fresh = True  # whether the next observation opens an episode
        self._ended = False  # whether the last step ended a game
        self._told: set[str] = set()
        self.task: int | None = None  # whose policy is playing
        self.trouble: str | None = None  # why that policy cannot make out the picture, while it cannot
        self.copies: list[DeployedAgent] = []  # one for each environment of `batch`

    @property
    def known(self) -> bool:
        """Whether the latest frames were familiar, and the policy could make them out."""
        return self._is_familiar and not self.trouble

    @property
    def confidence(self) -> float:
        return self._follower.identity.confidence

    @property
    def game(self) -> str | None:
        """The label of the task whose policy is playing."""
        return self._repertoire.game_of(self.task)

    @property
    def fit(self) -> Fit | None:
        return self._stage.fit

    @property
    def corners(self) -> np.ndarray | None:
        """The x and y of the screen's four corners in the picture, unless it takes the picture as it comes."""
        return self.fit.corners if self.fit else None

    def draw_fit(self, box: tuple[int, int, int, int] | None = None) -> np.ndarray:
        """An RGB picture of the latest observation with those corners, beside the screen that the policy reads."""
        if not self._steps:
            raise DellError("The agent has seen no picture yet. Call it with an observation first.")
        return draw_fit(self._stage.observed, self.corners, self._stage.screen, box)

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
        self._recover()
        has_moved = self._stage.show(observation, self.task if self._is_familiar else None, self.has_exact_screens)
        self._check_call()
        self._is_in_a_step = True
        if has_moved:
            self._start_afresh()
            self._stage.play_by(None)
        if self._fresh:
            self._follower.open_episode(self._ended)
        action = self._act()
        self._note_trouble()
        self._steps += 1
        self._fresh = False
        self._is_in_a_step = False
        if not self._joystick and (self.game or "").partition("-")[0] in WITHOUT_BUTTON:
            return int(DIRECTION_OF[action])
        return action

    def _new_follower(self) -> Follower:
        new_detector = partial(class_of(self._detector), options_of(self._detector))
        return Follower(self._repertoire, new_detector, self.is_eager)

    def _recover(self) -> None:
        if self._is_in_a_step:
            self._start_afresh()
            self._is_in_a_step = False

    def _start_afresh(self) -> None:
        """After a step that was cut short, or once the game is found elsewhere. It is then recognised again."""
        self._stage.stop()
        self._follower = self._new_follower()
        self._fresh = True

    def _check_call(self) -> None:
        """Refuse the stage's latest picture, or the call, before anything has changed."""
        raise NotImplementedError

    def _act(self) -> int:
        """For the stage's latest picture."""
        raise NotImplementedError

    @property
    def _is_familiar(self) -> bool:
        raise NotImplementedError

    @property
    def _lacks_whole_screens(self) -> bool:
        return self._repertoire.full_screen and self._stage.picture.shape == (SIZE, SIZE)

    def _find_trouble(self) -> str | None:
        return self._stage.trouble if self._is_familiar else None

    def _note_trouble(self) -> None:
        self.trouble = self._find_trouble()
        if self.trouble:
            self._warn_once(f"The policy for {self.game or 'a new game'} cannot see: {self.trouble}.")

    def _warn_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            log.warning(message)


class DeployedAgent(Deployed):
    """Keeps watching the screen, and changes policy when it recognises another game."""

    is_eager = True
    steers = True  # whether its actions reach the game
    _has_recognised = False  # any game, so far
    _blind_steps = 0

    def batch(self, observations: Any, reset: Any = None) -> np.ndarray:
        """An action for each environment of a vector. `reset`, bool (N,), marks those whose episode has just opened."""
        if isinstance(observations, tuple) and isinstance(observations[-1], dict):
            latest_screen(observations)  # which says to unpack it
        if len(self.copies) != len(observations):
            seeds = [derive(self._seed, n) for n in range(len(observations))]
            settings = self._joystick, self._detector, self._corners
            self.copies = [DeployedAgent(self._repertoire, seed, *settings) for seed in seeds]
            for copy in self.copies:
                copy._told = self._told
                copy.has_exact_screens = self.has_exact_screens
        if reset is not None and np.shape(reset) != (len(self.copies),):
            raise DellError(f"`reset` needs a value for each of the {len(self.copies)} environments.")
        for n in np.flatnonzero([] if reset is None else reset):
            self.copies[n].reset()
        return np.array([copy(observation) for copy, observation in zip(self.copies, observations, strict=True)])

    def observe(self, reward: Any, terminated: Any, truncated: Any, info: Any = None) -> None:
        """This agent does not learn, so it notes only the end of an episode, in one environment or a batch."""
        check_ends(terminated, truncated)
        ended = np.logical_or(terminated, truncated)
        if ended.ndim:
            for n in np.flatnonzero(ended):
                self.copies[n].reset()
        elif ended:
            self.reset()

    @property
    def _is_familiar(self) -> bool:
        return self._follower.identity.known

    def _act(self) -> int:
        self._follower.watch(self._stage.recognisable())
        named = self._follower.identity
        # An unfamiliar screen is more often a new level than a new game, so a recognised policy plays on.
        is_turning = named.task not in (None, self.task) and (named.known or not self._has_recognised)
        self._has_recognised |= named.known
        if is_turning:
            self.task = named.task
        if self.task is None:
            return derive(self._seed, self._steps) % len(DIRECTION_OF)
        if is_turning or not self._stage.has_policy:
            self._stage.play_by(self._repertoire.actor(self.task, derive(self._seed, self._steps)))
            self._fresh = True
        return self._stage.act(self._fresh, self.steers)

    def _check_call(self) -> None:
        if not self._lacks_whole_screens:
            return
        self._warn_once(f"This agent plays better from whole screens than from 84x84 frames. {USE_WRAP}")
        self._blind_steps = self._blind_steps + 1 if self.trouble == TOO_SMALL else 0
        if self._blind_steps >= BLIND_STEPS:
            raise DellError(f"The policy for {self.game} cannot make out the sprites in 84x84 frames. {USE_WRAP}")
