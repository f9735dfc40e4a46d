"""The part of an agent that tells games apart."""

import copy
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from dellcli.envs.sampler import FrameSampler
from dellcli.envs.screen import spread
from dellcli.errors import DellError
from dellcli.interfaces import Agent, Identity, Learner, Lesson, Parts, Tensors
from dellcli.recognition import NO_TASK
from dellcli.runtime.seeds import derive

QUERY_FRAMES = 16

Copied = TypeVar("Copied")


class RecognisingAgent(Agent):
    """An agent with a learner, which keeps a support set for each task and has its mapper identify games."""

    num_envs = 1  # it asks for none beyond its learner's

    def __init__(self, options: Any, parts: Parts) -> None:
        super().__init__(options, parts)
        assert parts.learner is not None
        self.learner, self.mapper = parts.learner, parts.mapper
        self.identifies = self.mapper is not None
        self.num_envs, self.full_screen = self.learner.num_envs, self.learner.full_screen
        self.max_tasks = self.mapper.max_tasks if self.mapper else None
        self.buffer: Tensors = {}  # "support" is float16 (tasks, K, E)

    @classmethod
    def complete_parts(cls, method: str, names: dict[str, str | None]) -> dict[str, str | None]:
        if not names["learner"]:
            raise DellError(f"The method '{method}' has no learner. Name one with --learner.")
        if names["mapper"] and not names["encoder"]:
            raise DellError(f"A mapper needs an encoder, and '{method}' has none. Name one with --encoder.")
        if names["selector"] and not names["mapper"]:
            raise DellError(f"A selector needs a mapper, and '{method}' has none. Name one with --mapper.")
        return names | {"selector": names["selector"] or "random"} if names["mapper"] else names

    @torch.no_grad()
    def embed(self, frames: np.ndarray) -> Tensor:
        encoder = self.parts.encoder
        assert encoder is not None
        batches = torch.from_numpy(frames).to(encoder.device).split(64)
        return torch.cat([encoder.embed(batch) for batch in batches]).cpu()

    @torch.no_grad()
    def identify(self, frames: np.ndarray) -> Identity:
        if self.mapper is None or "support" not in self.buffer:
            return NO_TASK
        return self.mapper.identify(self.embed(spread(frames, QUERY_FRAMES)))

    def sampler(self, lesson: Lesson) -> FrameSampler:
        """The environment to learn in, for `confirms` and `shown_in` to look at afterwards."""
        if self.max_tasks is not None and len(self.buffer.get("support", ())) >= self.max_tasks:
            raise DellError(f"The mapper holds at most {self.max_tasks} tasks.")
        return FrameSampler(lesson.request.env, lesson.request.budget)

    def confirms(self, lesson: Lesson, sampler: FrameSampler) -> bool:
        """Whether the whole lesson, too, looked like the task that its opening was taken for."""
        if lesson.revise is None:
            return False
        verdict = self.identify(_seen(lesson, sampler))
        return verdict.known and verdict.task in (lesson.revise, *lesson.family)

    def check_stepwise(self, agent: type[Agent], learner: type[Learner]) -> None:
        """Refuse a subclass of these two whose `learn` a stepwise lesson would pass by."""
        if not (isinstance(self.learner, learner) and self.mapper):
            raise DellError("Learning step by step needs a mapper and the learner `replay`, as the default method has.")
        for own, base in ((self.learner, learner), (self, agent)):
            if type(own).learn is not base.learn:
                raise DellError(f"{type(own).__name__} has a `learn` of its own, which cannot be run step by step.")

    def copy_of(self, held: Copied, *shared: Any) -> Copied:
        """A copy that can be changed while a lesson goes on. The frozen parts and the `shared` are not copied."""
        return copy.deepcopy(held, {id(each): each for each in (self.parts.encoder, self.learner, *shared)})

    def add_support(self, frames: np.ndarray, shots: int, seed: int) -> int:
        """The number of a new task, which these 84x84 frames show."""
        assert self.parts.selector is not None
        selector = self.parts.selector(shots, derive(seed, "selector"))
        for batch in self.embed(spread(frames, len(frames))).split(64):
            selector.observe(batch)
        support = torch.stack([*self.buffer.get("support", ()), selector.select().half()])
        self.restore_buffer(self.buffer | {"support": support})
        return len(support) - 1

    @torch.no_grad()
    def restore_buffer(self, buffer: Tensors) -> None:
        self.buffer = dict(buffer)
        if self.mapper and "support" in buffer:
            self.mapper.adapt(buffer["support"].float())


def shown_in(lesson: Lesson, sampler: FrameSampler) -> np.ndarray:
    """The frames from which a new task's support set is chosen."""
    return np.concatenate([lesson.opening, _seen(lesson, sampler)])


def _seen(lesson: Lesson, sampler: FrameSampler) -> np.ndarray:
    return np.stack(sampler.frames) if sampler.frames else lesson.opening
