"""The built-in agent: a frozen encoder, a task mapper with its buffer, and a policy for each task."""

import dataclasses
import re
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv, VectorWrapper
from torch import Tensor
from torch.nn import functional as F

from dellcli.config import AgentOptions
from dellcli.envs.play import Actor, spread
from dellcli.envs.screen import to_frames
from dellcli.errors import DellError
from dellcli.interfaces import Agent, Explainer, Identity, Learned, Lesson, Parts, Tensors
from dellcli.runtime.seeds import derive

LEARNING_FRAMES = 400  # shown to the selector, beside the session's opening
QUERY_FRAMES = 16
HINT_SIZE = 128
RELATED = 0.4  # a cosine between hints that a shared genre is enough to reach


class FrameSampler(VectorWrapper):
    """Keeps a few of the frames that go by, evenly spread over the budget. A screen's size must not reach a mapper."""

    def __init__(self, env: VectorEnv, budget: int) -> None:
        super().__init__(env)
        self.every, self.steps = -(-budget // (env.num_envs * LEARNING_FRAMES)), 0
        self.frames: list[np.ndarray] = []

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        if self.steps % self.every == 0:
            self.frames.append(to_frames(result[0][len(self.frames) % self.num_envs, None])[0].copy())
        self.steps += 1
        return result


def hint_vector(hints: Mapping[str, str]) -> Tensor:
    """A hashed bag of words, in which the genre weighs as much as the whole description."""
    vector = torch.zeros(HINT_SIZE)
    for text in hints.values():
        words = re.findall(r"\w{4,}", text.casefold())
        for word in words:
            vector[zlib.crc32(word.encode()) % HINT_SIZE] += len(words) ** -0.5
    return F.normalize(vector, dim=0)


class ModularAgent(Agent):
    """Without a mapper it holds one policy, and trains that further at every switch."""

    num_envs = 1  # it asks for none beyond its learner's

    def __init__(self, options: AgentOptions, parts: Parts) -> None:
        super().__init__(options, parts)
        assert parts.learner is not None
        self.learner, self.mapper = parts.learner, parts.mapper
        self.identifies = self.mapper is not None
        self.num_envs, self.full_screen = self.learner.num_envs, self.learner.full_screen
        self.max_tasks = self.mapper.max_tasks if self.mapper else None
        self.policies: list[Tensors] = []
        self.buffer: Tensors = {}  # "support", float16 (tasks, K, E); "hints", float16 (tasks, HINT_SIZE)
        self.blank = None if self.mapper else self.learner.blank(derive(parts.seed, "blank"))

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
        if not self.policies:
            return Identity(None, known=False, confidence=0)
        if self.mapper is None:
            return Identity(0, known=True)
        return self.mapper.identify(self.embed(spread(frames, QUERY_FRAMES)))

    def actor(self, task: int, seed: int) -> Actor:
        return self.learner.actor(self.policies[task], seed)

    def explain(self, task: int) -> Explainer | None:
        return self.learner.explain(self.policies[task])

    def policy_groups(self, task: int) -> list[str]:
        return [f"policy-{task}"]

    def learn(self, lesson: Lesson) -> Learned:
        request, old = lesson.request, lesson.revise
        if self.mapper is None:
            outcome = Learned(0, "replaced" if self.policies else "new")
            initial = self.policies[0] if self.policies else self.blank
            self.policies = [self.learner.learn(dataclasses.replace(request, initial=initial))]
            return outcome
        if self.max_tasks is not None and len(self.policies) >= self.max_tasks:
            raise DellError(f"The mapper holds at most {self.max_tasks} tasks.")

        sampler = FrameSampler(request.env, request.budget)
        policy = self.learner.learn(
            dataclasses.replace(
                request,
                env=sampler,
                initial=None if old is None else self.policies[old],
                known=self._likeliest_first(lesson) if self.options.transfer and old is None else {},
            )
        )
        seen = np.stack(sampler.frames) if sampler.frames else lesson.opening
        if old is not None and (verdict := self.identify(seen)).known and verdict.task == old:
            seed = derive(request.seed, "compare")
            if lesson.probe(self.learner.actor(policy, seed)) <= lesson.probe(self.actor(old, seed)):
                return Learned(old, "kept")
            self.policies[old] = policy
            return Learned(old, "replaced")
        self._add_class(np.concatenate([lesson.opening, seen]), request.seed, request.hints)
        self.policies.append(policy)
        return Learned(len(self.policies) - 1, "new")

    @torch.no_grad()
    def _likeliest_first(self, lesson: Lesson) -> dict[int, Tensors]:
        if self.mapper is None or not self.policies:
            return {}
        if lesson.request.hints and "hints" in self.buffer:
            likeness, least = self.buffer["hints"].float() @ hint_vector(lesson.request.hints), RELATED
        else:
            likeness, least = self.mapper.scores(self.embed(spread(lesson.opening, QUERY_FRAMES))).mean(0), -torch.inf
        ranked = likeness.argsort(descending=True, stable=True).tolist()
        return {task: self.policies[task] for task in ranked if likeness[task] >= least}

    def _add_class(self, frames: np.ndarray, seed: int, hints: Mapping[str, str]) -> None:
        assert self.parts.selector is not None
        selector = self.parts.selector(self.options.shots, derive(seed, "selector"))
        for batch in self.embed(spread(frames, len(frames))).split(64):
            selector.observe(batch)
        rows = {"support": selector.select()}
        if hints or "hints" in self.buffer:
            rows["hints"] = hint_vector(hints)
        for name, row in rows.items():
            earlier = self.buffer.get(name, torch.zeros(len(self.policies), *row.shape))
            self.buffer[name] = torch.cat([earlier.half(), row[None].half()])
        self._adapt()

    def _adapt(self) -> None:
        if self.mapper and self.buffer:
            with torch.no_grad():
                self.mapper.adapt(self.buffer["support"].float())

    def tensors(self) -> dict[str, Tensors]:
        groups = {f"policy-{task}": policy for task, policy in enumerate(self.policies)}
        if self.blank is not None and not groups:
            return {"blank": self.blank}
        return groups | ({"buffer": dict(self.buffer)} if self.buffer else {})

    def restore(self, tensors: dict[str, Tensors]) -> None:
        count = sum(group.startswith("policy-") for group in tensors)
        self.policies = [tensors[f"policy-{task}"] for task in range(count)]
        self.buffer = dict(tensors.get("buffer", {}))
        self._adapt()
