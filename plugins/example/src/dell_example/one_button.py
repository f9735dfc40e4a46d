"""A whole agent that is not built from DeLL's four parts."""

import numpy as np
import torch

from dellcli import Options
from dellcli.interfaces import Actor, Agent, Identity, Learned, Lesson, Parts, Tensors


class OneButton(Agent):
    num_envs = 18

    def __init__(self, options: Options, parts: Parts) -> None:
        super().__init__(options, parts)
        self.action = -1  # none yet

    def identify(self, frames: np.ndarray) -> Identity:
        return Identity(0, known=True) if self.action >= 0 else Identity(None, known=False)

    def actor(self, task: int, seed: int) -> Actor:
        return lambda frames, reset: np.full(len(frames), self.action)

    def learn(self, lesson: Lesson) -> Learned:
        """Each environment holds one of the 18 actions."""
        env, gains, first = lesson.request.env, np.zeros(self.num_envs), self.action < 0
        env.reset()
        for _ in range(lesson.request.budget // self.num_envs):
            gains += env.step(np.arange(self.num_envs))[1]
        self.action = int(gains.argmax())
        return Learned(0, "new" if first else "replaced")

    def tensors(self) -> dict[str, Tensors]:
        return {"policy": {"action": torch.tensor(self.action)}}

    def restore(self, tensors: dict[str, Tensors]) -> None:
        self.action = int(tensors["policy"]["action"])
