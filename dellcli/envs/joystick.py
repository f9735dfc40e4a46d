"""An Atari environment of gymnasium's, played as agents learn to play it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from ale_py import Action, ALEInterface
from gymnasium.spaces import Box, Discrete
from gymnasium.utils import RecordConstructorArgs
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker

from dellcli.envs.environment import ACTIONS, FRAME_SKIP
from dellcli.envs.games import known_game, variant_name
from dellcli.envs.score import ScoreCounter
from dellcli.envs.step import LateActions, joystick_actions, play_step
from dellcli.errors import DellError

NOOP, FIRE = 0, 1
CHECKERS = (OrderEnforcing, PassiveEnvChecker)  # they only check calls, so nothing is lost without them


@dataclass(frozen=True, kw_only=True)
class EpisodeRules:
    """The rules that the emulator does not keep itself. A tick is a frame, or with `random_skip` a whole step."""

    delay: int = 0  # frames by which an action reaches the game late
    random_skip: tuple[int, int] | None = None  # the range from which a step's frames are drawn
    noops: tuple[int, int, int] | None = None  # the range from which the ticks of an episode's opening are drawn
    fire: bool = False  # whether the opening's first tick presses the button
    limit: int | None = None  # ticks after the opening
    limit_with_opening: int | None = None
    one_life: bool = False  # whether a lost life ends the episode

    @property
    def step_ticks(self) -> int:
        return 1 if self.random_skip else FRAME_SKIP


class Joystick(gymnasium.Wrapper, RecordConstructorArgs):
    """A step is four frames, and shows the whole grey screen. An action is one of the joystick's 18.

    `rules` are fields of `EpisodeRules`. `info` has the `action_mask` of the actions that the `game` uses.
    """

    _ticks_left: float

    def __init__(self, env: Any, **rules: Any) -> None:
        RecordConstructorArgs.__init__(self, **rules)
        gymnasium.Wrapper.__init__(self, env)
        for wrapper in wrappers_of(env):  # as `gymnasium.make(spec, max_episode_steps=...)` adds
            if type(wrapper) not in CHECKERS:
                raise bypassed(wrapper)
        self.rules = EpisodeRules(**rules)
        self._atari = atari = env.unwrapped
        self.observation_space = Box(0, 255, self.ale.getScreenDims(), np.uint8)
        self.action_space = Discrete(ACTIONS)
        self._actions = joystick_actions(self.ale)
        self._used = np.isin(np.arange(ACTIONS), [action.value for action in self.ale.getMinimalActionSet()])
        game = known_game(atari._game)
        self._game = variant_name(game.name if game else atari._game, atari._game_mode or None, atari._game_difficulty)
        self._restart()

    @property
    def ale(self) -> ALEInterface:
        """It cannot be pickled, so only the environment holds it, which makes a new one for a copy."""
        return self._atari.ale

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        _, info = self.env.reset(seed=seed, options=options)
        self._restart()
        for action in self._opening():
            self._play(action, 1)
            if self._is_over() or self._ticks_left <= 0:
                self.env.reset(options=options)
                self._restart()
        self._ticks_left = min(self._ticks_left, self.rules.limit or math.inf)
        return self.ale.getScreenGrayscale(), info | self._info()

    def step(self, action: Any) -> Any:
        if not self.action_space.contains(action):
            raise DellError(f"An action is a whole number from 0 to {ACTIONS - 1}, unlike {action!r}.")
        screen, points = self._play(int(action), self.rules.step_ticks)
        terminated = self.ale.game_over(with_truncation=False) or self._ends_with_a_life()
        truncated = self.ale.game_truncated() or self._ticks_left <= 0
        return screen, points, terminated, truncated, self._info()

    def _opening(self) -> list[int]:
        choices = range(*self.rules.noops) if self.rules.noops else None
        ticks = choices[self.np_random.integers(len(choices))] if choices else 0
        return [FIRE, *[NOOP] * (ticks - 1)] if self.rules.fire else [NOOP] * ticks

    def _play(self, action: int, ticks: int) -> tuple[np.ndarray, float]:
        """The screen and the points, after that many ticks or at the episode's end."""
        if 0 < self._ticks_left < ticks:
            ticks = int(self._ticks_left)
        self._ticks_left -= ticks
        self._lives = self.ale.lives()
        frames = int(self.np_random.integers(*self.rules.random_skip)) if self.rules.random_skip else ticks
        reward, _, [screen] = play_step(
            self.ale, self._delayed(action), self.ale.getScreenGrayscale, frames=frames, is_over=self._is_over
        )
        return screen, float(self._counter.points(reward))

    def _delayed(self, action: int) -> Iterator[Action]:
        """The action that reaches the game at each frame, while `action` joins the queue."""
        while True:
            yield self._actions[self._late(action)]

    def _is_over(self) -> bool:
        return self.ale.game_over() or self._ends_with_a_life()

    def _ends_with_a_life(self) -> bool:
        return self.rules.one_life and self.ale.lives() < self._lives

    def _restart(self) -> None:
        self._counter = ScoreCounter()
        self._late = LateActions(self.rules.delay)
        self._ticks_left = self.rules.limit_with_opening or math.inf

    def _info(self) -> dict[str, Any]:
        return {
            "lives": self.ale.lives(),
            "episode_frame_number": self.ale.getEpisodeFrameNumber(),
            "frame_number": self.ale.getFrameNumber(),
            "action_mask": self._used.astype(np.int8),
            "game": self._game,
        }


def wrappers_of(env: gymnasium.Env) -> list[gymnasium.Wrapper]:
    """The innermost comes first."""
    return [*wrappers_of(env.env), env] if isinstance(env, gymnasium.Wrapper) else []


def bypassed(wrapper: object, advice: str = "") -> DellError:
    name = type(wrapper).__name__
    advice = advice or f"Write {name}(agent.wrap(env))."
    return DellError(f"`wrap` steps the emulator itself, and would bypass {name}. {advice}")
