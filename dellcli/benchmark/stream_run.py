"""The stream: a kind of run with one environment, games that change unannounced, and points counted while it learns."""

import logging
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import accumulate

import gymnasium
import numpy as np
from numba.core import event

from dellcli.agent.deployed.assignment import Outcome
from dellcli.agent.deployed.learning import FEWEST_STEPS, LearningAgent
from dellcli.agent.saved import SavedAgent
from dellcli.benchmark.estimate import estimate_stream_seconds
from dellcli.benchmark.meanings import Need
from dellcli.benchmark.metrics import References
from dellcli.benchmark.rehearsal import rehearse_stepwise
from dellcli.benchmark.run import Run
from dellcli.benchmark.stream_metrics import last_cycle, stream_metrics, visits_after_lesson
from dellcli.benchmark.stream_records import (
    PROTOCOL_VERSION,
    StepTimes,
    StreamLog,
    StreamReport,
    VisitChange,
    VisitLog,
)
from dellcli.envs.single import Captured, single_env
from dellcli.errors import DellError
from dellcli.runtime import compute
from dellcli.runtime.progress import progress_bar
from dellcli.runtime.realtime import STEP_SECONDS, promptly
from dellcli.runtime.seeds import derive
from dellcli.storage import files
from dellcli.storage.files import Json

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class StreamRun(Run[StreamLog]):
    command = "bench --stream"
    folder_prefix = "stream-"
    log_type = StreamLog
    report_type = StreamReport

    visit_steps: int
    realtime: bool  # whether the game runs on while the agent thinks

    @property
    def config(self) -> Json:
        config = super().config
        del config["episodes"]  # the preset has a number of them, but a stream scores none apart from its play
        config |= {"protocol_version": PROTOCOL_VERSION, "visit_steps": self.visit_steps, "delay": self.training.delay}
        return config | ({"realtime": True} if self.realtime else {})

    @property
    def offers(self) -> set[Need]:
        offered: dict[Need, bool] = {
            "maximum": self.has_maximum,
            "revisit": any(len(visits) > 1 for visits in self._visits_after_lessons()),
        }
        return {need for need, is_met in offered.items() if is_met}

    def _visits_after_lessons(self) -> Iterator[list[int]]:
        for game in self.schedule.names:
            yield visits_after_lesson(self.schedule.sessions, game, self.visit_steps, self.training.learn_steps)

    def check(self) -> None:
        self.training.check_room(len(self.schedule.sessions))
        if self.training.learn_steps < FEWEST_STEPS:
            raise DellError(f"--learn-steps must be at least {FEWEST_STEPS} in a stream.")
        rehearse_stepwise(self.training)

    @property
    def estimated_minutes(self) -> float:
        games, visits = self.schedule.names, self.schedule.sessions
        learned = sum(min(self.training.learn_steps, visits.count(game) * self.visit_steps) for game in games)
        seconds = estimate_stream_seconds(
            self.training, games, steps=len(visits) * self.visit_steps, learned=learned, minima=self.references is None
        )
        return seconds / 60

    def new_log(self, saved: SavedAgent) -> StreamLog:
        return StreamLog(visits=[])

    def play(self, saved: SavedAgent, history: StreamLog, references: References) -> None:
        visits = len(self.schedule.sessions)
        if done := len(history.visits):
            log.info("Resuming after visit %d. The agent starts as it would after a power cut.", done)
        agent = LearningAgent(
            saved,
            self.home,
            learn_steps=self.training.learn_steps,
            seed=derive(self.seed, "agent", done),
            threads=self.training.threads,
            joystick=True,
            realtime=self.realtime,
        )
        agent.has_exact_screens = self.training.capture is None
        pace = promptly() if self.realtime else nullcontext()
        with pace, progress_bar("Stream", (visits - done) * self.visit_steps) as advance:
            for index in range(done, visits):
                with compute.seeded(derive(self.seed, "visit", index)):
                    visit = _visit(self, agent, history, done, advance)
                history.visits.append(visit)
                saved.manifest.log = history.model_dump()
                agent.save()
                log.info(
                    "Visit %d/%d: %s, task %s, %.0f points", index + 1, visits, visit.game, visit.task, visit.points
                )
        history.sizes = saved.sizes()
        self._name_tasks(saved, history.tasks_opened_in)

    def _name_tasks(self, saved: SavedAgent, games: dict[int, str]) -> None:
        """Give people the names that the agent was never told."""
        for task, label in saved.manifest.tasks.items():
            label.game = games.get(task, label.game)
        with files.locked(self.home):
            saved.save(self.home)

    def report(self, history: StreamLog, references: References, envelope: Json) -> StreamReport:
        last = last_cycle(history, references)
        return StreamReport(
            **dict(history),
            protocol_version=PROTOCOL_VERSION,
            metrics=stream_metrics(history, last, references, self.training.learn_steps),
            last_cycle=last,
            references=dict(references),
            overlap=self.overlap,
            **envelope,
        )


def _visit(
    stream: StreamRun, agent: LearningAgent, history: StreamLog, first: int, advance: Callable[[float], None]
) -> VisitLog:
    """Play the next visit. The agent, which started at visit `first`, gets nothing that marks the change of game."""
    index = len(history.visits)
    game, steps = stream.schedule.sessions[index], stream.visit_steps
    ends = list(
        accumulate(visit.steps - visit.missed_steps for visit in history.visits[first:])
    )  # in the agent's steps
    scores = [0.0]
    changes = []
    seconds: list[float] = []
    seed = derive(stream.seed, "emulator", index)
    env = single_env(game, stream.training.delay)
    if capture := stream.training.capture:
        env = Captured(env, capture, seed)
    with closing(env), _clock() as clock:
        screen, _ = env.reset(seed=seed)
        step = held = 0
        while step < steps:
            began = clock()
            action = agent(screen)
            seconds.append(max(clock() - began, 0))
            missed = _pass_time(agent, seconds[-1]) if stream.realtime else 0
            screen, outcome, played = _play(env, ([held] * missed + [action])[: steps - step])
            held = action
            began = clock()
            agent.observe(outcome.reward, outcome.terminated, outcome.truncated, {"lives": outcome.lives})
            seconds[-1] += max(clock() - began, 0)
            while agent.changes:
                change = agent.changes.popleft()
                for task, opened_at in agent.origins.items():
                    history.tasks_opened_in[task] = stream.schedule.sessions[first + bisect_right(ends, opened_at)]
                noted = {"step": step, "opened_in": history.tasks_opened_in.get(change.task)}
                changes.append(VisitChange(**change.model_dump() | noted))
            scores[-1] += outcome.reward
            if outcome.terminated or outcome.truncated:
                scores.append(0.0)
                screen, _ = env.reset()
            step += played
            advance(played)
    return VisitLog(
        game=game,
        steps=steps,
        points=sum(scores),
        scores=scores[:-1],
        changes=changes,
        task=agent.task,
        restarted=index == first,
        times=_step_times(1000 * np.array(seconds)),
        missed_steps=steps - len(seconds),
    )


def _pass_time(agent: LearningAgent, thought: float) -> int:
    """The whole steps that a console has played meanwhile.

    The rest of a step is waited out only while the agent has work in the background. Otherwise it would be idle time.
    """
    if agent.is_busy:
        time.sleep(-thought % STEP_SECONDS)
    return int(thought / STEP_SECONDS)


def _play(env: gymnasium.Env, actions: list[int]) -> tuple[np.ndarray, Outcome, int]:
    """The last screen, all that followed as one step, and how many were played before any end of the episode."""
    outcome = Outcome()
    played = 0
    while played < len(actions) and not (outcome.terminated or outcome.truncated):
        screen, reward, terminated, truncated, info = env.step(actions[played])
        outcome = outcome.then(Outcome(float(reward), terminated, truncated, info["lives"]))
        played += 1
    return screen, outcome, played


@contextmanager
def _clock() -> Iterator[Callable[[], float]]:
    """Seconds, without those in which Numba compiles. They would make whichever run comes first look slowest."""
    compiling = event.TimingListener()
    with event.install_listener("numba:compiler_lock", compiling):
        yield lambda: time.perf_counter() - (compiling.duration if compiling.done else 0)


def _step_times(ms: np.ndarray) -> StepTimes:
    median, p99, slowest = np.quantile(ms, [0.5, 0.99, 1])
    late = int((ms > 1000 * STEP_SECONDS).sum())
    return StepTimes(median_ms=median, p99_ms=p99, slowest_ms=slowest, late=late, mean_ms=ms.mean())
