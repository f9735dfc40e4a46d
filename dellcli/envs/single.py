"""One copy of any installed game, as a plain gymnasium environment whose actions may come late."""

from typing import Any

import gymnasium
import numpy as np
from ale_py import AtariEnv
from gymnasium.spaces import Box

from dellcli.envs.capture import Capture
from dellcli.envs.environment import MAX_FRAMES
from dellcli.envs.games import AtariGame
from dellcli.envs.installed import find_game
from dellcli.envs.joystick import Joystick
from dellcli.envs.rom import RULES
from dellcli.envs.vector import GameEnv
from dellcli.runtime.seeds import derive


def single_env(game: str, delay: int = 0) -> gymnasium.Env:
    """`delay` is in frames. A plugin's game has only steps, each of which counts as four."""
    found = find_game(game)
    if not isinstance(found, AtariGame):
        return PluginGame(game, delay)
    env = AtariEnv(
        found.rom,
        found.mode,
        found.difficulty or None,
        repeat_action_probability=RULES["dell"].sticky_actions,
        max_num_frames_per_episode=MAX_FRAMES,
    )
    return Joystick(env, delay=delay)


class Captured(gymnasium.ObservationWrapper):
    """Grey screens, as seen through a capture."""

    def __init__(self, env: gymnasium.Env, capture: Capture, seed: int) -> None:
        super().__init__(env)
        self.observation_space = Box(0, 255, capture.shape, np.uint8)
        self._capture = capture
        self._rng = np.random.default_rng(derive(seed, "capture"))

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return self._capture(observation, self._rng)


class PluginGame(gymnasium.Env):
    def __init__(self, game: str, delay: int) -> None:
        self._copies = GameEnv(game, 1, full_screen=True, delay=delay)
        self.observation_space = self._copies.single_observation_space
        self.action_space = self._copies.single_action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        frames, info = self._copies.reset(seed=seed)
        return frames[0], {"lives": int(info["lives"][0])}

    def step(self, action: Any) -> Any:
        frames, rewards, terminated, truncated, info = self._copies.step([action])
        frame = info.get("final_obs", frames)[0]
        return frame, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), {"lives": int(info["lives"][0])}

    def close(self) -> None:
        self._copies.close()
