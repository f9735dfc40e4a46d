"""The stepwise lesson of Q-learning, which the benchmark, a stream and a user's loop all drive."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from dellcli.interfaces import Actor, StepwiseLesson, StepwiseRequest
from dellcli.rl.player.inputs import Restoring, in_two_steps
from dellcli.rl.qlearning.algorithm import QLearning
from dellcli.rl.qlearning.trainer import Trainer


class TrainerLesson(StepwiseLesson):
    """An agent subclasses this to say what is `taught`.

    A lesson that goes on plays its warm-up by the policy that it had reached, which `actor` gives for a seed.
    """

    def __init__(self, trainer: Trainer, request: StepwiseRequest, actor: Callable[[int], Actor]) -> None:
        self.trainer = trainer
        self.request = request
        self._guide = in_two_steps(actor(request.seed)) if trainer.goes_on else None
        self._has_begun = False
        self._outcome: tuple[Any, Any, Any, Any] | None = None

    def begin(self) -> QLearning:
        """The algorithm for the trainer's network, once that has warmed up. It starts from any initial policy.

        The earlier lessons' replay is gone. Decay towards zero would wear away what it taught, so the decay pulls
        towards the policy that was learned from it.
        """
        trainer = self.trainer
        if trainer.initial:
            trainer.kind.check(trainer.initial)
            trainer.network.load(trainer.initial)
        warm = bool(trainer.initial) and self.request.alike is not None
        algorithm = QLearning(trainer.network, trainer.options, trainer.fitted, trainer.seed, warm=warm)
        if trainer.goes_on:
            algorithm.optimiser.set_anchor()
        return algorithm

    @property
    def ready(self) -> bool:
        return self._has_begun

    @property
    def trouble(self) -> str | None:
        return self._eyes.trouble if self._eyes else None

    @property
    def _eyes(self) -> Restoring | None:
        """What reads the frames of a lesson that goes on."""
        return self.trainer.inputs if self._guide and self.ready else self._guide

    def act(self, frame: np.ndarray, reset: Any) -> Any:
        frames = frame.reshape(-1, *frame.shape[-2:])
        reset = np.atleast_1d(reset)
        self._see(frames, reset)
        if self.trainer.done:  # what is left of the budget is too little for a decision
            actions = np.zeros(len(frames), int)
        else:
            guide = None if self.ready else self._guide
            taken = guide.read(guide.restore(frames), reset) if guide else None
            actions = self.trainer.act(frames, taken)
            if self._eyes:
                self._eyes.check_sight(int(actions[0]))
        return actions if self.request.envs else int(actions[0])

    def watch(self, frame: np.ndarray, reset: bool, action: int) -> None:
        self._see(frame[None], np.array([reset]))
        self.trainer.act(frame[None], np.array([action]))

    def observe(self, reward: Any, terminated: Any, truncated: Any, lives: Any) -> None:
        """The trainer is told with the next frame, which may turn out to break with this one."""
        self._outcome = reward, terminated, truncated, lives

    def run(self, env: VectorEnv, budget: int) -> None:
        """As the plain loop, until the trainer can leave the rest to the workers."""
        frames, _ = env.reset()
        reset = np.ones(env.num_envs, bool)
        while not self.trainer.done and not self.trainer.finish_in_workers(env):
            frames, rewards, terminated, truncated, info = env.step(self.act(frames, reset))
            self.observe(rewards, terminated, truncated, info["lives"])
            reset = terminated | truncated
            self._see(frames, reset)

    def _see(self, frames: np.ndarray, reset: np.ndarray) -> None:
        if self._outcome and not self.trainer.done:
            reward, terminated, truncated, lives = self._outcome
            self.trainer.observe(reward, terminated, (reset | truncated) & np.logical_not(terminated), lives)
        self._outcome = None
        self.trainer.see(frames)
        if self.trainer.warmed_up and not self._has_begun:
            self.trainer.start(self.begin())
            self._has_begun = True
