"""One session of the benchmark: the paper's Algorithm 2."""

import dataclasses
import time
from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np

from dellcli.agent.saved import SavedAgent
from dellcli.benchmark.baseline import from_nothing
from dellcli.benchmark.estimate import episode_length
from dellcli.benchmark.metrics import References
from dellcli.benchmark.records import Baseline, Closing, Identification, Log, MatrixRow, Reason, Session
from dellcli.benchmark.references import Reference
from dellcli.benchmark.run import Run
from dellcli.benchmark.tracking import Tracker
from dellcli.envs.installed import game_actions
from dellcli.envs.play import play, random_actor, watch_opening
from dellcli.envs.screen import to_frames
from dellcli.errors import DellError
from dellcli.interfaces import PROBE_EPISODES, Agent
from dellcli.runtime import compute
from dellcli.runtime.seeds import derive
from dellcli.storage.files import Json
from dellcli.training.lesson import LessonResult, Teacher

CLEAR_SHORTFALL = 2.0  # in standard errors


class Rules(NamedTuple):
    switch: str
    hints: bool
    baseline: bool
    checkpoints: int

    @property
    def scorings(self) -> int:
        """Of each lesson. Its last checkpoint is its own score."""
        return max(self.checkpoints, 1)


class Harness:
    """Gives an agent its sessions, and keeps the games' names from it. `history` holds the sessions so far."""

    def __init__(
        self,
        run: Run,
        rules: Rules,
        saved: SavedAgent,
        history: Log,
        references: References,
        advance: Callable[[float], None],
        tracker: Tracker,
    ) -> None:
        self.run = run
        self.rules = rules
        self.saved = saved
        self.history = history
        self.references = references
        self.advance = advance
        self.tracker = tracker
        self.scoring_steps = run.training.episodes * episode_length(run.training)  # a guess, for the progress bar
        self.openings: dict[str, np.ndarray] = {}  # of the closing pass
        self.teachers = {}
        for game in run.schedule.games:
            hints = game.model_dump(exclude={"name"}) if rules.hints else {}
            track = partial(self.track, game.name)
            self.teachers[game.name] = Teacher(
                run.training, game.name, hints, advance, track, checkpoints=rules.checkpoints
            )

    def track(self, section: str, values: Json, lesson_steps: int = 0) -> None:
        self.tracker.log(section, values, self.history.steps_learned + lesson_steps)

    def session(self, index: int) -> Session:
        started = time.perf_counter()
        game = self.run.schedule.sessions[index]
        seed = derive(self.run.seed, "session", index)
        probed: list[int] = []
        saved_seconds = 0.0  # they count, so that a session's time does not depend on which run came first
        screens = watch_opening(game, derive(seed, "opening"), self.history.full_screen, self.run.training.capture)
        opening = to_frames(screens)
        identity = self._identify(opening, seed)
        reason, probes = self._decide(index, identity, derive(seed, "probe"), probed.append)
        if reason in ("passed probe", "revisit"):
            task = _task(identity)
            result = {"mode": "evaluate", "task": task, "scores": self._score(game, task, derive(seed, "score"))}
        else:
            revises = identity.known and self.rules.switch in ("auto", "always")
            revise = identity.task if revises else None
            baseline, saved_seconds = self._from_nothing(game, opening, derive(seed, "learn"))
            lesson = self._learn(game, opening, revise, derive(seed, "learn"))
            task = lesson.task
            probed.append(lesson.probe_steps)
            result = dict(lesson, mode="learn", score_after_learning=fmean(lesson.scores), baseline=baseline)
        return Session.model_validate(
            result
            | {"game": game, "reason": reason, "identity": identity, "probe_scores": probes, "probe_steps": sum(probed)}
            | {"inference_ms": inference_ms(self.saved.restore(), screens, task), "sizes": self.saved.sizes()}
            | {"seconds": time.perf_counter() - started + saved_seconds}
        )

    def closing(self, game: str) -> Closing:
        """With learning off, "unknown" plays the nearest task."""
        seed = derive(self.run.seed, "closing", game)
        if game not in self.openings:
            self.openings[game] = watch_opening(game, seed, capture=self.run.training.capture)
        identity = self._identify(self.openings[game], seed)
        return Closing(game=game, identity=identity, scores=self._score(game, _task(identity), self._final_seed(game)))

    def matrix_row(self, after: int | None) -> MatrixRow:
        """A closing pass, and so on the same episode seeds each time."""
        score = self._random_scores if after is None else lambda game: self.closing(game).scores
        return MatrixRow(session=after, scores={game: score(game) for game in self.teachers})

    def _random_scores(self, game: str) -> list[float]:
        seed, training = self._final_seed(game), self.run.training
        actor = random_actor(seed, game_actions(game))
        return play(game, actor, training.episodes, seed, training.threads, training.max_frames)

    def _identify(self, frames: np.ndarray, seed: int) -> Identification:
        if not self.saved.manifest.lessons:  # it has no policy, whatever it would say
            return Identification(task=None, known=False, confidence=0)
        with compute.seeded(seed):
            return Identification(**dataclasses.asdict(self.saved.restore().identify(frames)))

    def _decide(
        self, index: int, identity: Identification, seed: int, count: Callable[[int], None]
    ) -> tuple[Reason, list[float]]:
        """Probe episodes are played only where the decision rests on them."""
        sessions, switch = self.run.schedule.sessions, self.rules.switch
        if switch == "always":
            return "always", []
        if switch == "first":
            return "revisit" if sessions[index] in sessions[:index] else "first visit", []
        if identity.task is None:
            return "no policy", []
        if switch == "auto" and not identity.known:
            return "unknown", []
        probes = self.teachers[sessions[index]].play(self.saved, identity.task, seed, PROBE_EPISODES, count)
        failed = below_minimum(probes, self.references[sessions[index]], switch)
        return "below minimum" if failed else "passed probe", probes

    def _learn(self, game: str, opening: np.ndarray, revise: int | None, seed: int) -> LessonResult:
        lesson = self.teachers[game].give_lesson(self.saved, opening, revise, seed, self._final_seed(game))
        self.advance(self.scoring_steps * self.rules.scorings)
        return lesson

    def _from_nothing(self, game: str, opening: np.ndarray, seed: int) -> tuple[Baseline | None, float]:
        """The same lesson for the bare learner, if the game is new and there is something to transfer.

        With it come the seconds that were saved, if another run had given it.
        """
        learned = {session.game for session in self.history.sessions if session.mode == "learn"}
        if not self.rules.baseline or not learned or game in learned:
            return None, 0
        started = time.perf_counter()
        teacher = dataclasses.replace(self.teachers[game], track=partial(self.track, f"{game} from nothing"))
        lesson = from_nothing(teacher, self.saved, opening, seed, self._final_seed(game))
        self.advance(self.scoring_steps * self.rules.scorings)
        return lesson.baseline, lesson.seconds - (time.perf_counter() - started)

    def _final_seed(self, game: str) -> int:
        """Shared by the score after learning and the closing pass, so that only forgetting parts them."""
        return derive(self.run.seed, "final", game)

    def _score(self, game: str, task: int, seed: int) -> list[float]:
        scores = self.teachers[game].score(self.saved, task, seed)
        self.advance(self.scoring_steps)
        return scores


def below_minimum(probes: list[float], reference: Reference, switch: str) -> bool:
    """The paper's rule takes any shortfall. `auto` takes only one that random play would seldom show by chance."""
    error = reference.chance_error(len(probes))
    return fmean(probes) < reference.min_reward - (CLEAR_SHORTFALL * error if switch == "auto" else 0)


def _task(identity: Identification) -> int:
    if identity.task is None:
        raise DellError("The agent names no task although it has learned one. `identify` must give the nearest.")
    return identity.task


def inference_ms(agent: Agent, screens: np.ndarray, task: int) -> float:
    """One frame at a time on one thread, with the time to identify the game shared among them."""
    with compute.torch_threads(1), compute.seeded(0):
        frames = to_frames(screens)
        actor, started = agent.actor(task, 0), time.perf_counter()
        agent.identify(frames)
        for step, screen in enumerate(screens):
            actor(screen[None], np.array([step == 0]))
        return 1000 * (time.perf_counter() - started) / len(frames)
