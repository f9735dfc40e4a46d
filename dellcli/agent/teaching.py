"""One learn switch: the emulator, the budget and the learning curve, none of them in the agent's hands."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from dellcli import compute
from dellcli.atari.emulator import Emulator, game_actions
from dellcli.atari.play import Actor, play
from dellcli.errors import DellError
from dellcli.files import Json
from dellcli.interfaces import Agent, Learned, LearnRequest, Lesson, ignore
from dellcli.seeds import derive

OPENING_STEPS = 200
PROBE_EPISODES = 3
CURVE_POINTS = 20


class Metered(VectorWrapper):
    """Counts steps against the budget, and records raw scores of whole episodes."""

    def __init__(self, env: VectorEnv, budget: int, advance: Callable[[float], None]) -> None:
        super().__init__(env)
        self.budget, self.advance, self.steps = budget, advance, 0
        self.running = np.zeros(env.num_envs)
        self.curve: list[Json] = []
        self.finished: list[float] = []

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        self.running[:] = 0
        return self.env.reset()  # the harness has chosen the seed

    def step(self, actions: Any) -> Any:
        if self.steps + self.num_envs > self.budget:
            raise DellError(f"The learner went past its budget of {self.budget:,} steps.")
        result = _, rewards, terminated, truncated, _ = self.env.step(actions)
        self.steps += self.num_envs
        self.running += rewards
        ended = terminated | truncated
        self.finished += self.running[ended].tolist()
        self.running[ended] = 0
        if self.steps + self.num_envs > self.budget * (len(self.curve) + 1) / CURVE_POINTS:
            self.mark()
        self.advance(self.num_envs)
        return result

    def mark(self) -> None:
        """Add a point to the curve: the episodes that ended since the last."""
        if self.steps > (self.curve[-1]["steps"] if self.curve else 0):
            score = fmean(self.finished) if self.finished else None
            self.curve.append({"steps": self.steps, "episodes": len(self.finished), "score": score})
            self.finished = []


@dataclass(frozen=True, kw_only=True)
class Course:
    game: str
    budget: int
    seed: int
    threads: int
    opening: np.ndarray
    revise: int | None = None
    hints: Mapping[str, str] = field(default_factory=dict)


def teach(agent: Agent, course: Course, advance: Callable[[float], None] = ignore) -> tuple[Learned, Json]:
    """Returns what the agent made of it, and the part of a session's log that describes learning."""
    diagnostics: list[Json] = []
    probing = 0.0

    def probe(actor: Actor) -> float:
        nonlocal probing
        began = time.perf_counter()
        scores = play(course.game, actor, PROBE_EPISODES, derive(course.seed, "probe"), course.threads)
        probing += time.perf_counter() - began
        return fmean(scores)

    with closing(Emulator(course.game, agent.num_envs, course.threads)) as emulator:
        emulator.reset(seed=derive(course.seed, "emulator"))
        env = Metered(emulator, course.budget, advance)
        request = LearnRequest(
            env=env,
            budget=course.budget,
            seed=derive(course.seed, "learner"),
            actions=game_actions(course.game),
            hints=course.hints,
            progress=diagnostics.append,
        )
        started = time.perf_counter()
        with compute.seeded(request.seed):
            learned = agent.learn(Lesson(request=request, opening=course.opening, revise=course.revise, probe=probe))
        seconds = time.perf_counter() - started - probing
    env.mark()
    advance(course.budget - env.steps)
    return learned, {
        "outcome": learned.outcome,
        "learn_steps": env.steps,
        "learn_seconds": seconds,
        "curve": env.curve,
        "diagnostics": diagnostics,
    }
