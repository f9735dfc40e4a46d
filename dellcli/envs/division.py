"""A lesson's environments, divided among the workers so that each plays its own for many steps on end.

Results come back through the workers' pipes. That takes under a hundredth of a lesson's time, and needs no shared
memory, of which a container often has only 64 MB.
"""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium.vector import VectorEnv

from dellcli.envs.budget import StepBudget
from dellcli.envs.sampler import FrameSampler, sampled
from dellcli.envs.vector import GameEnv, Step
from dellcli.envs.workers import Worker


class Participant(Protocol):
    """The agent's part in a worker. It is pickled once, and lasts for the rest of the lesson."""

    def play(self, step: Callable[[np.ndarray], Step], steps: int, order: Any) -> Any:
        """Call `step` that many times, and return what the agent needs to know."""


class Played(NamedTuple):
    result: Any  # the participant's
    rewards: np.ndarray  # (steps, envs), as is the next
    ended: np.ndarray
    frames: dict[int, np.ndarray]  # for the sampler, by step


class Division:
    """`send` starts some steps, and `receive` waits for the oldest. Several may be on their way."""

    def __init__(self, env: StepBudget, sampler: FrameSampler | None, make: Callable[[list[int]], Participant]) -> None:
        self._env = env
        self._sampler = sampler
        self._key = id(self)
        self._pending: deque[list[Future[Played]]] = deque()
        # A thread for each worker, which gives it the next order the moment that it is free.
        self._lines = [(worker, envs, ThreadPoolExecutor(1)) for worker, envs in env.workers.items()]
        for worker, envs, _ in self._lines:
            _call(worker, partial(_settle, self._key, env.part_in(worker), make(envs)))

    def send(self, steps: int, order: Any) -> None:
        self._env.spend(steps)
        wanted = [self._sampler.next_wanted() if self._sampler else None for _ in range(steps)]
        futures = []
        for worker, envs, line in self._lines:
            own = [envs.index(env) if env in envs else None for env in wanted]
            futures.append(line.submit(_call, worker, partial(_play, self._key, own, order)))
        self._pending.append(futures)

    def receive(self) -> list[Any]:
        """Each participant's result, in the order of their environments."""
        parts = [future.result() for future in self._pending.popleft()]
        rewards = np.hstack([part.rewards for part in parts])
        ended = np.hstack([part.ended for part in parts])
        for step in zip(rewards, ended, strict=True):
            self._env.record(*step)
        if self._sampler:
            frames = {step: frame for part in parts for step, frame in part.frames.items()}
            self._sampler.frames += [frames[step] for step in sorted(frames)]
        return [part.result for part in parts]

    def close(self) -> None:
        for worker, _, line in self._lines:
            line.shutdown(cancel_futures=True)
            if not worker.broken:
                _call(worker, partial(_leave, self._key))


def divide(env: VectorEnv, make: Callable[[list[int]], Participant]) -> Division | None:
    """`make` gives the participant for some of the environments.

    It returns None unless `env` is a lesson's own, and is already in several workers. Any wrapper of a plugin's
    must see every step.
    """
    sampler = env if type(env) is FrameSampler else None
    inner = sampler.env if sampler else env
    return Division(inner, sampler, make) if type(inner) is StepBudget and len(inner.workers) > 1 else None


def _call(worker: Worker, job: Callable[[], Any]) -> Any:
    return worker.recv(worker.send(job))


# What follows runs in a worker.

_settled: dict[int, tuple[GameEnv, Participant]] = {}


def _settle(key: int, env: GameEnv, participant: Participant) -> None:
    _settled[key] = env, participant


def _leave(key: int) -> None:
    del _settled[key]


def _play(key: int, wanted: Sequence[int | None], order: Any) -> Played:
    """`wanted` has an entry for each step: the environment whose frame the sampler wants, if any."""
    env, participant = _settled[key]
    rewards: list[np.ndarray] = []
    ended: list[np.ndarray] = []
    frames = {}

    def step(actions: np.ndarray) -> Step:
        shown = wanted[len(rewards)]
        result = screens, reward, terminated, truncated, _ = env.step(actions)
        if shown is not None:
            frames[len(rewards)] = sampled(screens, shown)
        rewards.append(reward)
        ended.append(terminated | truncated)
        return result

    return Played(participant.play(step, len(wanted), order), np.array(rewards), np.array(ended), frames)
