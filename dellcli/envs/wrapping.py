"""Making a user's Atari environment give the screens, and take the actions, that agents learn with."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from ale_py import Action
from ale_py.env import AtariEnv
from ale_py.vector_env import AtariVectorEnv
from gymnasium import wrappers
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from dellcli.envs.environment import ACTIONS, MAX_FRAMES
from dellcli.envs.games import known_game, variant_name
from dellcli.envs.score import ScoreCounter
from dellcli.envs.step import joystick_actions, play_step
from dellcli.errors import DellError

# These check calls or shape observations, so nothing is lost without them.
REPLACED: tuple[type, ...] = (
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.AtariPreprocessing,
    wrappers.MaxAndSkipObservation,
    wrappers.FrameStackObservation,
    gymnasium.ObservationWrapper,
)


class Joystick(gymnasium.Wrapper):
    """A step is four frames, and shows the whole grey screen. An action is one of the joystick's 18.

    It reaches the game `delay` frames late. `info` has the `action_mask` of those that the `game` uses.
    """

    def __init__(self, env: AtariEnv, delay: int = 0) -> None:
        super().__init__(env)
        self.ale = env.ale
        self.delay = delay
        self.observation_space = Box(0, 255, self.ale.getScreenDims(), np.uint8)
        self.action_space = Discrete(ACTIONS)
        self._actions = joystick_actions(self.ale)
        self._used = np.isin(np.arange(ACTIONS), [action.value for action in self.ale.getMinimalActionSet()])
        game = known_game(env._game)
        self._game = variant_name(game.name if game else env._game, env._game_mode or None, env._game_difficulty)
        self._restart()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        _, info = self.env.reset(seed=seed, options=options)
        self._restart()
        return self.ale.getScreenGrayscale(), info | self._info()

    def step(self, action: Any) -> Any:
        if not self.action_space.contains(action):
            raise DellError(f"An action is a whole number from 0 to {ACTIONS - 1}, unlike {action!r}.")
        reward, _, [screen] = play_step(self.ale, self._delayed(int(action)), self.ale.getScreenGrayscale)
        points = float(self._counter.points(reward))
        terminated = self.ale.game_over(with_truncation=False)
        return screen, points, terminated, self.ale.game_truncated(), self._info()

    def _delayed(self, action: int) -> Iterator[Action]:
        """The action that reaches the game at each frame, while `action` joins the queue."""
        while True:
            self._waiting.append(action)
            yield self._actions[self._waiting.popleft()]

    def _restart(self) -> None:
        self._counter = ScoreCounter()
        self._waiting = deque([0] * self.delay)

    def _info(self) -> dict[str, Any]:
        return {
            "lives": self.ale.lives(),
            "episode_frame_number": self.ale.getEpisodeFrameNumber(),
            "frame_number": self.ale.getFrameNumber(),
            "action_mask": self._used.astype(np.int8),
            "game": self._game,
        }


def wrap(env: Any) -> Any:
    """One environment, or a vector of them. The game, its mode, its sticky actions and its time limits stay."""
    if isinstance(env, VectorEnv):
        return _wrap_vector(env)
    if not isinstance(getattr(env, "unwrapped", None), AtariEnv):
        raise DellError(f"`wrap` takes an Atari environment of gymnasium's, or a vector of them, and got {env!r}.")
    wrapped: gymnasium.Env = Joystick(env.unwrapped)
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, wrappers.TimeLimit):
            wrapped = wrappers.TimeLimit(wrapped, env._max_episode_steps)
        elif not isinstance(env, Joystick) and not isinstance(env, REPLACED):
            raise _bypassed(env)
        env = env.env
    return wrapped


def _wrap_vector(envs: VectorEnv) -> VectorEnv:
    if isinstance(envs, SyncVectorEnv):
        return SyncVectorEnv([partial(wrap, env) for env in envs.envs], autoreset_mode=AutoresetMode.SAME_STEP)
    if isinstance(envs, AsyncVectorEnv):
        makers = [partial(_make_wrapped, make) for make in envs.env_fns]
        rebuilt: VectorEnv = AsyncVectorEnv(makers, context=envs.context, autoreset_mode=AutoresetMode.SAME_STEP)
    elif isinstance(envs, AtariVectorEnv) and envs.spec:
        make = partial(
            AtariEnv,
            envs.spec.kwargs["game"],
            repeat_action_probability=envs.spec.kwargs.get("repeat_action_probability", 0.0),
            max_num_frames_per_episode=envs.spec.kwargs.get("max_num_frames_per_episode", MAX_FRAMES),
        )
        rebuilt = SyncVectorEnv([partial(_make_wrapped, make)] * envs.num_envs, autoreset_mode=AutoresetMode.SAME_STEP)
    elif envs is not envs.unwrapped:
        raise _bypassed(envs)
    else:
        raise DellError(f"This {type(envs).__name__} does not say which game it plays. Make it with `make_vec`.")
    envs.close()
    return rebuilt


def _make_wrapped(make: Any) -> gymnasium.Env:
    return wrap(make())


def _bypassed(wrapper: Any) -> DellError:
    name = type(wrapper).__name__
    return DellError(f"`wrap` steps the emulator itself, and would bypass {name}. Write {name}(agent.wrap(env)).")
