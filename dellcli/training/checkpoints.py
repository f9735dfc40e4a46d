"""Copies of a policy at even points of its lesson. They are scored once it is over, so they cannot change it."""

from collections.abc import Callable, Iterator
from functools import partial

from pydantic import BaseModel, Field

from dellcli.agent.snapshot import snapshot
from dellcli.envs.play import Actor, random_actor
from dellcli.interfaces import ActorOf, PolicySoFar, Tensors


class Checkpoint(BaseModel, allow_inf_nan=False):
    steps: int
    scores: list[float] = Field(min_length=1)


def checkpoint_steps(count: int, budget: int) -> list[int]:
    return [budget * number // count for number in range(1, count + 1)]


class Checkpoints:
    """Of `count` points it takes all but the last, which is the policy that the lesson stores."""

    def __init__(self, count: int, budget: int) -> None:
        self.steps = checkpoint_steps(count, budget)
        self._policies: list[Tensors | None] = []
        self._so_far: PolicySoFar = lambda: None
        self._actor: ActorOf | None = None

    @property
    def is_exposed(self) -> bool:
        return self._actor is not None

    def expose(self, so_far: PolicySoFar, actor: ActorOf) -> None:
        self._so_far = so_far
        self._actor = actor

    def take_due(self, steps: int) -> None:
        while len(self._policies) < len(self.steps) - 1 and steps >= self.steps[len(self._policies)]:
            policy = self._so_far()
            self._policies.append(None if policy is None else snapshot({"policy": policy})["policy"])

    def actors(self, actions: tuple[int, ...]) -> Iterator[Callable[[int], Actor]]:
        """Each takes a seed. Before a learner has any policy, it is scored as random play."""
        assert self._actor is not None
        for policy in self._policies:
            yield partial(random_actor, actions=actions) if policy is None else partial(self._actor, policy)
