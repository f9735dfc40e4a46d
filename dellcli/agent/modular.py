"""The built-in agent: a frozen encoder, a task mapper with its buffer, and a policy for each task."""

import dataclasses
import re
import zlib
from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dellcli.config import AgentOptions
from dellcli.envs.play import Actor
from dellcli.envs.screen import spread
from dellcli.interfaces import Explainer, Identity, Learned, Lesson, Parts, StepwiseLesson, StepwiseRequest, Tensors
from dellcli.rl.player.policy import AT_RANDOM
from dellcli.rl.qlearning.learner import ReplayLearner
from dellcli.rl.qlearning.stepwise import TrainerLesson
from dellcli.rl.recognising import QUERY_FRAMES, RecognisingAgent, shown_in
from dellcli.runtime.seeds import derive

HINT_SIZE = 128
VARIANT_CONFIDENCE = 0.2  # the mapper's: a variant may differ a little more than a revisit does
RELATED = 0.4  # a cosine between hints that a shared genre is enough to reach


def hint_vector(hints: Mapping[str, str]) -> Tensor:
    """A hashed bag of words, in which the genre weighs as much as the whole description."""
    vector = torch.zeros(HINT_SIZE)
    for text in hints.values():
        words = re.findall(r"\w{4,}", text.casefold())
        for word in words:
            vector[zlib.crc32(word.encode()) % HINT_SIZE] += len(words) ** -0.5
    return F.normalize(vector, dim=0)


class ModularAgent(RecognisingAgent):
    """Without a mapper it holds one policy, and trains that further at every switch."""

    policy_per_task = True
    practises = True

    def __init__(self, options: AgentOptions, parts: Parts) -> None:
        super().__init__(options, parts)
        self.policies: list[Tensors] = []
        self.blank = None if self.mapper else self.learner.blank(derive(parts.seed, "blank"))

    def identify(self, frames: np.ndarray) -> Identity:
        return Identity(0, known=True) if self.policies and self.mapper is None else super().identify(frames)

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
            self.policies = [self.learner.learn(dataclasses.replace(request, initial=initial, experience=0))]
            return outcome

        sampler = self.sampler(lesson)
        known = self._likeliest_first(lesson) if self.options.transfer and old is None else {}
        initial = None if old is None else self.policies[old]
        policy = self.learner.learn(
            dataclasses.replace(request, env=sampler, initial=initial, known=known, alike=self._alike(lesson, known))
        )
        if old is not None and self.confirms(lesson, sampler):
            return self.replace_policy(old, policy)
        return self.add_policy(policy, shown_in(lesson, sampler), request.seed, request.hints)

    def open_lesson(self, request: StepwiseRequest) -> StepwiseLesson:
        self.check_stepwise(ModularAgent, ReplayLearner)
        return ModularLesson(self, request)

    def replace_policy(self, task: int, policy: Tensors) -> Learned:
        self.policies[task] = policy
        return Learned(task, "replaced")

    def play_at_random(self, task: int) -> None:
        self.policies[task] = self.policies[task] | {AT_RANDOM: torch.tensor(True)}

    def add_policy(self, policy: Tensors, frames: np.ndarray, seed: int, hints: Mapping[str, str]) -> Learned:
        """For a new task, which the frames show."""
        if hints or "hints" in self.buffer:
            earlier = self.buffer.get("hints", torch.zeros(len(self.policies), HINT_SIZE))
            self.buffer["hints"] = torch.cat([earlier.half(), hint_vector(hints)[None].half()])
        self.policies.append(policy)
        return Learned(self.add_support(frames, self.options.shots, seed), "new")

    @torch.no_grad()
    def _alike(self, lesson: Lesson, known: Mapping[int, Tensors]) -> int | None:
        """Of several tasks that look the same, the latest, since it has built on the others."""
        if self.mapper is None or not known:
            return None
        seen = self.embed(spread(lesson.opening, QUERY_FRAMES))
        identity = self.mapper.identify(seen)
        if identity.task not in known or identity.confidence < VARIANT_CONFIDENCE:
            return None
        same = [task for task in known if self.mapper.familiarity(seen, task).median() >= self.mapper.threshold]
        return max(same, default=identity.task)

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

    def tensors(self) -> dict[str, Tensors]:
        groups = {f"policy-{task}": policy for task, policy in enumerate(self.policies)}
        if self.blank is not None and not groups:
            return {"blank": self.blank}
        return groups | ({"buffer": dict(self.buffer)} if self.buffer else {})

    def restore(self, tensors: dict[str, Tensors]) -> None:
        count = sum(group.startswith("policy-") for group in tensors)
        self.policies = [tensors[f"policy-{task}"] for task in range(count)]
        self.restore_buffer(tensors.get("buffer", {}))


class ModularLesson(TrainerLesson):
    def __init__(self, agent: ModularAgent, request: StepwiseRequest) -> None:
        assert isinstance(agent.learner, ReplayLearner)
        self.agent = agent
        source = request.alike if request.task is None else request.task
        trainer = agent.learner.trainer_for(request, None if source is None else agent.policies[source])
        super().__init__(trainer, request, partial(agent.actor, source or 0))

    def taught(self, frames: np.ndarray) -> tuple[ModularAgent, Learned]:
        agent = self.agent.copy_of(self.agent)
        if self.request.task is None:
            return agent, agent.add_policy(self.trainer.policy(), frames, self.request.seed, {})
        return agent, agent.replace_policy(self.request.task, self.trainer.policy())
