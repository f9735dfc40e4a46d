"""One session of the benchmark: the paper's Algorithm 2."""

import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from dellcli import compute
from dellcli.agent.saved import Label, SavedAgent
from dellcli.agent.teaching import OPENING_STEPS, PROBE_EPISODES, Course, teach
from dellcli.atari.play import play, watch
from dellcli.benchmark.metrics import References
from dellcli.benchmark.plan import Plan
from dellcli.benchmark.records import Baseline, Closing, Identification, Reason, Session
from dellcli.errors import DellError
from dellcli.files import Json
from dellcli.interfaces import Agent
from dellcli.seeds import derive


@dataclass(frozen=True)
class Harness:
    """It knows the games' names, and keeps them from the agent."""

    plan: Plan
    saved: SavedAgent
    references: References
    advance: Callable[[float], None]

    def session(self, index: int) -> Session:
        started, agent = time.perf_counter(), self.saved.agent
        game, seed = self.plan.schedule.sessions[index], derive(self.plan.seed, "session", index)
        opening = watch(game, OPENING_STEPS, derive(seed, "opening"))[0]
        identity = identify(agent, opening, seed)
        reason, probes = self._decide(index, identity, derive(seed, "probe"))
        if reason in ("passed probe", "revisit"):
            scores = self._score(agent, game, identity.task, derive(seed, "score"))
            result: Json = {"mode": "evaluate", "task": identity.task, "scores": scores}
        else:
            revise = identity.task if (reason, self.plan.switch) == ("below minimum", "auto") else None
            result = self._learn(game, opening, revise, derive(seed, "learn"))
        return Session.model_validate(
            result
            | {"game": game, "reason": reason, "identity": identity, "probe_scores": probes}
            | {"inference_ms": inference_ms(agent, opening, result["task"]), "sizes": self.saved.sizes()}
            | {"seconds": time.perf_counter() - started}
        )

    def closing(self, game: str) -> Closing:
        """With learning off, "unknown" plays the nearest task."""
        seed = derive(self.plan.seed, "closing", game)
        identity = identify(self.saved.agent, watch(game, OPENING_STEPS, seed)[0], seed)
        scores = self._score(self.saved.agent, game, identity.task, self._final_seed(game))
        return Closing(game=game, identity=identity, scores=scores)

    def _decide(self, index: int, identity: Identification, seed: int) -> tuple[Reason, list[float]]:
        """Probe episodes are played only where the decision rests on them."""
        sessions = self.plan.schedule.sessions
        if self.plan.switch == "first":
            return "revisit" if sessions[index] in sessions[:index] else "first visit", []
        if identity.task is None:
            return "no policy", []
        if self.plan.switch == "auto" and not identity.known:
            return "unknown", []
        probes = self._score(self.saved.agent, sessions[index], identity.task, seed, PROBE_EPISODES)
        passed = fmean(probes) >= self.references[sessions[index]].min_reward
        return "passed probe" if passed else "below minimum", probes

    def _learn(self, game: str, opening: np.ndarray, revise: int | None, seed: int) -> Json:
        setup = self.plan.setup
        described = next(each for each in self.plan.schedule.games if each.name == game)
        course = Course(
            game=game,
            budget=setup.learn_steps,
            seed=seed,
            threads=setup.threads,
            opening=opening,
            revise=revise,
            hints=described.model_dump(exclude={"name"}) if self.plan.hints else {},
        )
        met = {label.game for label in self.saved.manifest.tasks.values()}
        baseline = self._from_nothing(course) if self.plan.baseline and met and game not in met else None
        learned, lesson = teach(self.saved.agent, course, self.advance)
        scores = self._score(self.saved.agent, game, learned.task, self._final_seed(game))
        label = Label(game=game, score=fmean(scores), episodes=len(scores), learn_steps=lesson["learn_steps"])
        return lesson | {
            "mode": "learn",
            "task": learned.task,
            "scores": scores,
            "score_after_learning": label.score,
            "overwrote": self.saved.label(learned, label),
            "baseline": baseline,
        }

    def _from_nothing(self, course: Course) -> Baseline:
        twin = self.saved.newborn()
        learned, lesson = teach(twin, dataclasses.replace(course, revise=None), self.advance)
        scores = self._score(twin, course.game, learned.task, self._final_seed(course.game))
        return Baseline(curve=lesson["curve"], scores=scores)

    def _final_seed(self, game: str) -> int:
        """Shared by the score after learning and the closing pass, so that only forgetting parts them."""
        return derive(self.plan.seed, "final", game)

    def _score(self, agent: Agent, game: str, task: int | None, seed: int, episodes: int = 0) -> list[float]:
        if task is None:
            raise DellError("The agent names no task although it has learned one. `identify` must give the nearest.")
        setup = self.plan.setup
        with compute.seeded(seed):
            actor = agent.actor(task, derive(seed, "actor"))
            scores = play(game, actor, episodes or setup.episodes, seed, setup.threads)
        self.advance(0 if episodes else self.plan.scoring_steps)
        return scores


def identify(agent: Agent, frames: np.ndarray, seed: int) -> Identification:
    with compute.seeded(seed):
        return Identification(**dataclasses.asdict(agent.identify(frames)))


def inference_ms(agent: Agent, frames: np.ndarray, task: int) -> float:
    """One frame at a time on one thread, with the time to identify the game shared among them."""
    with compute.torch_threads(1), compute.seeded(0):
        actor, started = agent.actor(task, 0), time.perf_counter()
        agent.identify(frames)
        for step, frame in enumerate(frames):
            actor(frame[None], np.array([step == 0]))
        return 1000 * (time.perf_counter() - started) / len(frames)
