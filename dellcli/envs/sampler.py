"""Keeping a few of a lesson's frames, from which an agent will know the game again."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from dellcli.envs.screen import to_frames

LEARNING_FRAMES = 400  # shown to the selector, beside the session's opening


class FrameSampler(VectorWrapper):
    """Keeps a few of the frames that go by, evenly spread over the budget. A screen's size must not reach a mapper."""

    def __init__(self, env: VectorEnv, budget: int) -> None:
        super().__init__(env)
        self.frames: list[np.ndarray] = []
        self._every = -(-budget // (env.num_envs * LEARNING_FRAMES))
        self._steps = 0

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        if (env := self.next_wanted()) is not None:
            self.frames.append(sampled(result[0], env))
        return result

    def next_wanted(self) -> int | None:
        """Count a step, and say which environment's frame is kept from it, if any."""
        kept, waited = divmod(self._steps, self._every)
        self._steps += 1
        return None if waited else kept % self.num_envs


def sampled(screens: np.ndarray, env: int) -> np.ndarray:
    return to_frames(screens[env, None])[0].copy()
