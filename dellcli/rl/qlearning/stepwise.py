"""A lesson that is given one step at a time, on a trainer."""

import copy
from contextlib import nullcontext
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from dellcli.errors import DellError
from dellcli.interfaces import Agent, StepwiseLesson, StepwiseRequest, Tensors
from dellcli.rl.networks.network import NetworkKind
from dellcli.rl.qlearning.algorithm import QLearning
from dellcli.rl.qlearning.learner import ReplayLearner
from dellcli.rl.qlearning.trainer import Trainer
from dellcli.rl.recognising import RecognisingAgent
from dellcli.runtime import compute
from dellcli.runtime.seeds import derive

Taught = TypeVar("Taught", bound=RecognisingAgent)
Copied = TypeVar("Copied")


class TrainerLesson(StepwiseLesson, Generic[Taught]):
    """Implement `begin` and `taught`. A lesson that goes on fills its replay by the stored policy, not at random."""

    agent_class: ClassVar[type[Agent]]  # whose `learn` this is the stepwise form of

    def __init__(
        self,
        agent: Taught,
        request: StepwiseRequest,
        initial: Tensors | None,
        number: int = 0,
        kind: NetworkKind | None = None,
    ) -> None:
        """`initial` and `number` are the trainer's `initial` and `lesson`. `kind` is the learner's by default."""
        learner = agent.learner
        if not (isinstance(learner, ReplayLearner) and agent.mapper):
            raise DellError("Learning step by step needs a mapper and the learner `replay`, as the default method has.")
        for own, base in ((learner, ReplayLearner), (agent, self.agent_class)):
            if type(own).learn is not base.learn:
                raise DellError(f"{type(own).__name__} has a `learn` of its own, which cannot be run step by step.")
        self.agent = agent
        self.request = request
        self._guide = None if request.task is None else agent.actor(request.task, request.seed)
        self.trainer = Trainer(
            learner.options,
            learner.perception,
            kind or learner.network,
            actions=tuple(np.flatnonzero(initial["mask"] == 0).tolist())
            if self._guide and initial
            else request.actions,
            budget=request.budget,
            seed=request.seed,
            initial=initial,
            lesson=number,
            threads=request.threads,
            spent=request.spent,
        )
        self._steps = 0
        self._shape: tuple[int, ...] | None = None
        self._outcome: tuple[float, bool, bool, int] | None = None

    def begin(self) -> QLearning:
        """The algorithm for the trainer's network, once that has warmed up."""
        raise NotImplementedError

    @property
    def ready(self) -> bool:
        return self.trainer.warmed_up

    def act(self, frame: np.ndarray, reset: bool) -> int:
        frames = self._at_first_size(frame)[None]
        if self._outcome:
            reward, terminated, truncated, lives = self._outcome
            self.trainer.observe(reward, terminated, (truncated or reset) and not terminated, lives)
        self._steps += 1
        warming_up = not self.ready
        # Only the warm-up and the first weights draw on the global generators, which are the user's.
        with compute.seeded(derive(self.request.seed, self._steps)) if warming_up else nullcontext():
            self.trainer.see(frames)
            if warming_up and self.ready:
                self.trainer.start(self.begin())
            taken = self._guide(frames, np.array([reset])) if self._guide and not self.ready else None
            return int(self.trainer.act(frames, taken)[0])

    def observe(self, reward: float, terminated: bool, truncated: bool, lives: int) -> None:
        """The trainer is told with the next frame, which may turn out to break with this one."""
        self._outcome = (reward, terminated, truncated, lives)

    def copy_of(self, held: Copied, *shared: Any) -> Copied:
        """One that can be changed while the lesson goes on. The frozen parts are not copied."""
        kept = (self.agent.parts.encoder, self.agent.learner, *shared)
        return copy.deepcopy(held, {id(each): each for each in kept})

    def _at_first_size(self, frame: np.ndarray) -> np.ndarray:
        """Another game's screens come for some steps before the change is noticed."""
        self._shape = self._shape or frame.shape
        for axis, size in enumerate(self._shape):
            frame = frame.take(np.arange(size) * frame.shape[axis] // size, axis)
        return frame
