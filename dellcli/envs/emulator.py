"""ale-py's native vector environment, which plays a game's default mode on threads of its own."""

import contextlib
import sys
from typing import Any, NamedTuple

import numpy as np
from ale_py.vector_env import AtariVectorEnv
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv

from dellcli.envs.environment import FRAME_SKIP, EnvRequest
from dellcli.envs.rom import RULES, Rules, action_indices, facts
from dellcli.envs.screen import SIZE

MAX_IDLE_ENVS = 192


class _Settings(NamedTuple):
    rom: str
    num_envs: int
    threads: int
    max_steps: int
    shape: tuple[int, int]
    rules: Rules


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
            max_num_frames_per_episode=settings.max_steps * FRAME_SKIP,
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
    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(self, rom: str, request: EnvRequest) -> None:
        shape, self.num_envs = facts(rom).screen if request.full_screen else (SIZE, SIZE), request.num_envs
        self._settings = _Settings(
            rom, self.num_envs, request.threads, request.max_steps, shape, RULES[request.protocol]
        )
        self._native, self._stepping = _take(self._settings), False
        self._indices = action_indices(int(self._native.single_action_space.n))  # type: ignore[attr-defined]
        self.single_observation_space = Box(0, 255, shape, np.uint8)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        seeds = None if seed is None else np.array(seed)[(options or {}).get("reset_mask", ...)]
        frames, info = self._native.reset(seed=seeds, options=options)
        return frames[:, 0], {"lives": info["lives"]}

    def send(self, actions: np.ndarray) -> None:
        self._native.send(self._indices[actions])
        self._stepping = True

    def recv(self) -> tuple:
        frames, rewards, terminated, truncated, info = self._native.recv()
        self._stepping = False
        final = {"final_obs": info["final_obs"][:, 0]} if "final_obs" in info else {}
        return frames[:, 0], rewards, terminated, truncated, {"lives": info["lives"]} | final

    def close_extras(self, **kwargs: Any) -> None:
        if not self._stepping:
            _idle.append((self._settings, self._native))
        del self._native
        while sum(settings.num_envs for settings, _ in _idle) > MAX_IDLE_ENVS:
            del _idle[0]  # only dropping the object frees its worker threads
