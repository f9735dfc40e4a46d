"""One lesson: teach, score and label. The emulator, the budget and the curve are never in the agent's hands."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

import numpy as np
from pydantic import BaseModel

from dellcli.agent.saved import Label, SavedAgent
from dellcli.envs.budget import CurvePoint, StepBudget
from dellcli.envs.emulator import Emulator, game_actions
from dellcli.envs.play import Actor, play
from dellcli.interfaces import Agent, Learned, LearnRequest, Lesson, ignore
from dellcli.runtime import compute
from dellcli.runtime.seeds import derive
from dellcli.storage.files import Json
from dellcli.training.config import TrainingConfig

PROBE_EPISODES = 3


class LessonResult(BaseModel):
    task: int
    outcome: Literal["new", "replaced", "kept"]
    learn_steps: int
    learn_seconds: float
    curve: list[CurvePoint]
    diagnostics: list[Json]
    full_screen: bool
    scores: list[float] = []
    overwrote: str | None = None  # another game, if its policy was replaced


@dataclass(frozen=True)
class Teacher:
    """Teaches and scores one game. It knows the game's name, and keeps that from the agent."""

    config: TrainingConfig
    game: str
    hints: Mapping[str, str] = field(default_factory=dict)
    advance: Callable[[float], None] = ignore  # takes the number of steps just learned from

    def give_lesson(
        self, saved: SavedAgent, opening: np.ndarray, revise: int | None, seed: int, score_seed: int
    ) -> LessonResult:
        result = self.teach(saved.agent, opening, revise, seed)
        result.scores = self.score(saved.agent, result.task, score_seed)
        label = Label(
            game=self.game, score=fmean(result.scores), episodes=len(result.scores), learn_steps=result.learn_steps
        )
        result.overwrote = saved.label(Learned(result.task, result.outcome), label)
        return result

    def teach(self, agent: Agent, opening: np.ndarray, revise: int | None, seed: int) -> LessonResult:
        budget, threads = self.config.learn_steps, self.config.threads
        diagnostics: list[Json] = []
        probing = 0.0

        def probe(actor: Actor) -> float:
            nonlocal probing
            began = time.perf_counter()
            scores = play(
                self.game, actor, PROBE_EPISODES, derive(seed, "probe"), threads, full_screen=agent.full_screen
            )
            probing += time.perf_counter() - began
            return fmean(scores)

        with closing(Emulator(self.game, agent.num_envs, threads, full_screen=agent.full_screen)) as emulator:
            emulator.reset(seed=derive(seed, "emulator"))
            env = StepBudget(emulator, budget, self.advance)
            request = LearnRequest(
                env=env,
                budget=budget,
                seed=derive(seed, "learner"),
                actions=game_actions(self.game),
                hints=self.hints,
                progress=diagnostics.append,
                probe=probe,
                threads=threads,
            )
            started = time.perf_counter()
            with compute.seeded(request.seed):
                learned = agent.learn(Lesson(request=request, opening=opening, revise=revise, probe=probe))
            seconds = time.perf_counter() - started - probing
        env.mark()
        self.advance(budget - env.steps)
        return LessonResult(
            task=learned.task,
            outcome=learned.outcome,
            learn_steps=env.steps,
            learn_seconds=seconds,
            curve=env.curve,
            diagnostics=diagnostics,
            full_screen=agent.full_screen,
        )

    def score(self, agent: Agent, task: int, seed: int, episodes: int | None = None) -> list[float]:
        with compute.seeded(seed):
            actor = agent.actor(task, derive(seed, "actor"))
            return play(
                self.game,
                actor,
                episodes or self.config.episodes,
                seed,
                self.config.threads,
                full_screen=agent.full_screen,
            )
