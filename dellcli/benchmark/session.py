"""One session of the benchmark: the paper's Algorithm 2."""

import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from dellcli.agent.saved import SavedAgent
from dellcli.benchmark.config import RunConfig
from dellcli.benchmark.metrics import References
from dellcli.benchmark.records import Baseline, Closing, Identification, Reason, Session
from dellcli.envs.play import watch_opening
from dellcli.envs.screen import to_frames
from dellcli.errors import DellError
from dellcli.interfaces import Agent
from dellcli.runtime import compute
from dellcli.runtime.seeds import derive
from dellcli.training.lesson import PROBE_EPISODES, LessonResult, Teacher


@dataclass(frozen=True)
class Harness:
    """It knows the games' names, and keeps them from the agent."""

    config: RunConfig
    saved: SavedAgent
    references: References
    advance: Callable[[float], None]

    def session(self, index: int) -> Session:
        started, game = time.perf_counter(), self.config.schedule.sessions[index]
        seed = derive(self.config.seed, "session", index)
        screens = watch_opening(game, derive(seed, "opening"), self.saved.agent.full_screen)
        opening = to_frames(screens)
        identity = identify(self.saved.agent, opening, seed)
        reason, probes = self._decide(index, identity, derive(seed, "probe"))
        if reason in ("passed probe", "revisit"):
            task = _task(identity)
            result = {"mode": "evaluate", "task": task, "scores": self._score(game, task, derive(seed, "score"))}
        else:
            revise = identity.task if (reason, self.config.switch) == ("below minimum", "auto") else None
            baseline = self._from_nothing(game, opening, derive(seed, "learn"))
            lesson = self._learn(self.saved, game, opening, revise, derive(seed, "learn"))
            task = lesson.task
            result = dict(lesson, mode="learn", score_after_learning=fmean(lesson.scores), baseline=baseline)
        return Session.model_validate(
            result
            | {"game": game, "reason": reason, "identity": identity, "probe_scores": probes}
            | {"inference_ms": inference_ms(self.saved.agent, screens, task), "sizes": self.saved.sizes()}
            | {"seconds": time.perf_counter() - started}
        )

    def closing(self, game: str) -> Closing:
        """With learning off, "unknown" plays the nearest task."""
        seed = derive(self.config.seed, "closing", game)
        identity = identify(self.saved.agent, watch_opening(game, seed), seed)
        return Closing(game=game, identity=identity, scores=self._score(game, _task(identity), self._final_seed(game)))

    def _decide(self, index: int, identity: Identification, seed: int) -> tuple[Reason, list[float]]:
        """Probe episodes are played only where the decision rests on them."""
        sessions = self.config.schedule.sessions
        if self.config.switch == "first":
            return "revisit" if sessions[index] in sessions[:index] else "first visit", []
        if identity.task is None:
            return "no policy", []
        if self.config.switch == "auto" and not identity.known:
            return "unknown", []
        probes = self._teacher(sessions[index]).score(self.saved.agent, identity.task, seed, PROBE_EPISODES)
        passed = fmean(probes) >= self.references[sessions[index]].min_reward
        return "passed probe" if passed else "below minimum", probes

    def _teacher(self, game: str) -> Teacher:
        described = next(each for each in self.config.schedule.games if each.name == game)
        hints = described.model_dump(exclude={"name"}) if self.config.hints else {}
        return Teacher(self.config.training, game, hints, self.advance)

    def _learn(self, saved: SavedAgent, game: str, opening: np.ndarray, revise: int | None, seed: int) -> LessonResult:
        lesson = self._teacher(game).give_lesson(saved, opening, revise, seed, self._final_seed(game))
        self.advance(self.config.scoring_steps)
        return lesson

    def _from_nothing(self, game: str, opening: np.ndarray, seed: int) -> Baseline | None:
        """The same lesson for an agent that knows nothing, if the real one has something to transfer."""
        met = {label.game for label in self.saved.manifest.tasks.values()}
        if not self.config.baseline or not met or game in met:
            return None
        lesson = self._learn(self.saved.untrained_copy(), game, opening, None, seed)
        return Baseline(curve=lesson.curve, scores=lesson.scores)

    def _final_seed(self, game: str) -> int:
        """Shared by the score after learning and the closing pass, so that only forgetting parts them."""
        return derive(self.config.seed, "final", game)

    def _score(self, game: str, task: int, seed: int) -> list[float]:
        scores = self._teacher(game).score(self.saved.agent, task, seed)
        self.advance(self.config.scoring_steps)
        return scores


def _task(identity: Identification) -> int:
    if identity.task is None:
        raise DellError("The agent names no task although it has learned one. `identify` must give the nearest.")
    return identity.task


def identify(agent: Agent, frames: np.ndarray, seed: int) -> Identification:
    with compute.seeded(seed):
        return Identification(**dataclasses.asdict(agent.identify(frames)))


def inference_ms(agent: Agent, screens: np.ndarray, task: int) -> float:
    """One frame at a time on one thread, with the time to identify the game shared among them."""
    with compute.torch_threads(1), compute.seeded(0):
        frames = to_frames(screens)
        actor, started = agent.actor(task, 0), time.perf_counter()
        agent.identify(frames)
        for step, screen in enumerate(screens):
            actor(screen[None], np.array([step == 0]))
        return 1000 * (time.perf_counter() - started) / len(frames)
