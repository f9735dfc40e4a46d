"""ale-py's native vector environment, which plays a game's default mode on threads of its own."""

import contextlib
import os
import sys
from typing import Any, NamedTuple

import numpy as np
from ale_py.vector_env import AtariVectorEnv
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv

from dellcli.envs.environment import FRAME_SKIP, EnvRequest
from dellcli.envs.rom import RULES, Rules, action_indices, facts
from dellcli.envs.score import ScoreCounter
from dellcli.envs.screen import SIZE

MAX_IDLE_ENVS = 192
NO_LIMIT = 2**30  # frames


class _Settings(NamedTuple):
    rom: str
    num_envs: int
    threads: int
    shape: tuple[int, int]
    rules: Rules


# Building an emulator loads its ROM, which takes as long as 250 steps. So closed ones are kept, oldest first.
# A seeded reset loads the ROM anew, and nothing that was played before it can change a result.
_idle: list[tuple[_Settings, AtariVectorEnv]] = []
if sys.platform != "win32":  # a forked process would get them without their threads, and wait for ever
    os.register_at_fork(before=_idle.clear)


def _take(settings: _Settings) -> AtariVectorEnv:
    for n, (held, _) in enumerate(_idle):
        if held == settings:
            return _idle.pop(n)[1]
    with contextlib.redirect_stdout(sys.stderr):
        return AtariVectorEnv(
            settings.rom,
            settings.num_envs,
            num_threads=settings.threads,
            max_num_frames_per_episode=NO_LIMIT,
            repeat_action_probability=settings.rules.sticky_actions,
            full_action_space=True,
            autoreset_mode=AutoresetMode.SAME_STEP,
            img_height=settings.shape[0],
            img_width=settings.shape[1],
            stack_num=1,
            frameskip=FRAME_SKIP,
            noop_max=settings.rules.noops,
            reward_clipping=False,
            use_fire_reset=False,
        )


class Emulator(VectorEnv):
    """It keeps the time limit itself, since ale-py does not draw the step that reaches its own."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(self, rom: str, request: EnvRequest) -> None:
        shape = facts(rom).screen if request.full_screen else (SIZE, SIZE)
        self.num_envs = request.num_envs
        self.single_observation_space = Box(0, 255, shape, np.uint8)
        self._settings = _Settings(rom, self.num_envs, request.threads, shape, RULES[request.protocol])
        self._native = _take(self._settings)
        self._stepping = False
        self._indices = action_indices(int(self._native.single_action_space.n))  # type: ignore[attr-defined]
        self._max_steps = request.max_steps
        self._steps = np.zeros(self.num_envs, np.int64)
        self._counter = ScoreCounter(self.num_envs)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        mask = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        frames, info = self._native.reset(seed=None if seed is None else np.array(seed)[mask], options=options)
        self._steps[mask] = 0
        self._counter.reset(mask)
        return frames[:, 0], {"lives": info["lives"]}

    def send(self, actions: np.ndarray) -> None:
        self._native.send(self._indices[actions])
        self._stepping = True

    def recv(self) -> tuple:
        stacks, rewards, terminated, _, given = self._native.recv()
        self._stepping = False
        self._steps += 1
        self._steps[terminated] = 0
        truncated = self._steps >= self._max_steps
        points = self._counter.points(rewards, terminated | truncated)
        frames = stacks[:, 0]
        info = {"lives": given["lives"]}
        if terminated.any() or truncated.any():
            info["final_obs"] = [given["final_obs"][n, 0] if over else frames[n] for n, over in enumerate(terminated)]
        if truncated.any():
            openings, opened = self.reset(options={"reset_mask": truncated})
            frames = np.where(truncated[:, None, None], openings, frames)
            info["lives"] = np.where(truncated, opened["lives"], info["lives"])
        return frames, points, terminated, truncated, info

    def close_extras(self, **kwargs: Any) -> None:
        if not self._stepping:
            _idle.append((self._settings, self._native))
        del self._native
        while sum(settings.num_envs for settings, _ in _idle) > MAX_IDLE_ENVS:
            del _idle[0]  # only dropping the object frees its worker threads
