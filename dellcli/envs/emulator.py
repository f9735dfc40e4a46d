"""ale-py's native vector environment, fixed to DeLL's protocol."""

import contextlib
import functools
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ale_py import ALEInterface, LoggerMode, roms
from ale_py.vector_env import AtariVectorEnv
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from dellcli.envs.games import find_game
from dellcli.errors import DellError
from dellcli.runtime.seeds import derive

ACTIONS = 18
SIZE = 84
FPS = 15
FRAME_SKIP = 4
STICKY_ACTIONS = 0.25
MAX_FRAMES = 108_000
MAX_IDLE_ENVS = 128

# Skiing and LostLuggage have no button. There an action is its stick direction, as an index into their nine.
WITHOUT_BUTTON = np.array([0, 0, *range(1, 9), *range(1, 9)])

Step = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]

ALEInterface.setLoggerMode(LoggerMode.Error)


def rom_path(game: str) -> Path:
    with contextlib.redirect_stdout(sys.stderr):  # ale-py prints when ALE_ROMS_DIR is set
        path = roms.get_rom_path(find_game(game).rom)
    assert path is not None
    return path


@functools.cache
def _facts(game: str) -> tuple[tuple[int, ...], tuple[int, int]]:
    ale = ALEInterface()
    ale.loadROM(rom_path(game))
    return tuple(action.value for action in ale.getMinimalActionSet()), ale.getScreenDims()


def game_actions(game: str) -> tuple[int, ...]:
    """Those of the 18 joystick actions that the game uses."""
    return _facts(game)[0]


def screen_shape(game: str) -> tuple[int, int]:
    return _facts(game)[1]


def checked_actions(actions: Any, count: int) -> np.ndarray:
    """The emulator hangs on an action that it does not have."""
    actions = np.asarray(actions)
    if actions.shape != (count,) or actions.dtype.kind not in "iu" or actions.min() < 0 or actions.max() >= ACTIONS:
        raise DellError(f"Expected {count} whole-number actions from 0 to 17, got {actions}.")
    return actions


class _Settings(NamedTuple):
    rom: str
    num_envs: int
    threads: int
    max_frames: int
    height: int
    width: int


# Building an emulator loads its ROM, which takes as long as 250 steps. So closed ones are kept, oldest first.
# A seeded reset loads the ROM anew, and nothing that was played before it can change a result.
_idle: list[tuple[_Settings, AtariVectorEnv]] = []


def _take(settings: _Settings) -> AtariVectorEnv:
    for n, (held, _) in enumerate(_idle):
        if held == settings:
            return _idle.pop(n)[1]
    with contextlib.redirect_stdout(sys.stderr):
        return AtariVectorEnv(
            settings.rom,
            settings.num_envs,
            num_threads=settings.threads,
            max_num_frames_per_episode=settings.max_frames,
            repeat_action_probability=STICKY_ACTIONS,
            full_action_space=True,
            autoreset_mode=AutoresetMode.SAME_STEP,
            img_height=settings.height,
            img_width=settings.width,
            stack_num=1,
            frameskip=FRAME_SKIP,
            noop_max=0,
            reward_clipping=False,
            use_fire_reset=False,
        )


class Emulator(VectorEnv):
    """Copies of one game. Observations are grey uint8 (N, H, W), rewards are raw points, `info` has `lives`.

    An environment that ends is reset in the same step, so that step's frame opens the next episode.
    """

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(
        self, game: str, num_envs: int, threads: int = 1, max_frames: int = MAX_FRAMES, full_screen: bool = False
    ) -> None:
        height, width = screen_shape(game) if full_screen else (SIZE, SIZE)
        self._settings = _Settings(find_game(game).rom, num_envs, min(threads, num_envs), max_frames, height, width)
        self._native, self._stepping = _take(self._settings), False
        has_button = self._native.single_action_space == Discrete(ACTIONS)
        self._indices = np.arange(ACTIONS) if has_button else WITHOUT_BUTTON
        self.num_envs = num_envs
        self.single_observation_space = Box(0, 255, (height, width), np.uint8)
        self.single_action_space = Discrete(ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        # Given one number, the emulator would use seed, seed + 1, ..., which neighbouring seeds share.
        seeds = None if seed is None else np.array([derive(int(seed), n) for n in range(self.num_envs)])
        frames, info = self._native.reset(seed=seeds)
        return frames[:, 0], {"lives": info["lives"]}

    def step(self, actions: Any) -> Step:
        self.send(actions)
        return self.receive()

    def send(self, actions: Any) -> None:
        """Start a step on the worker threads."""
        self._native.send(self._indices[checked_actions(actions, self.num_envs)])
        self._stepping = True

    def receive(self) -> Step:
        frames, rewards, terminated, truncated, info = self._native.recv()
        self._stepping = False
        return frames[:, 0], rewards, terminated, truncated, {"lives": info["lives"]}

    def close_extras(self, **kwargs: Any) -> None:
        if not self._stepping:
            _idle.append((self._settings, self._native))
        del self._native
        while sum(settings.num_envs for settings, _ in _idle) > MAX_IDLE_ENVS:
            del _idle[0]  # only dropping the object frees its worker threads
