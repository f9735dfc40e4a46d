"""Playing a stream, which is saved after each visit."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from dellcli.agent.learning import LearningAgent
from dellcli.agent.saved import SavedAgent
from dellcli.benchmark.references import default_references
from dellcli.benchmark.stream import records
from dellcli.benchmark.stream.config import COMMAND, StreamConfig
from dellcli.benchmark.stream.records import StepTimes, StreamLog, StreamReport, VisitLog
from dellcli.envs.installed import environments_of
from dellcli.envs.single import Captured, single_env
from dellcli.errors import validate
from dellcli.registry.provenance import provenance
from dellcli.runtime import compute
from dellcli.runtime.progress import progress_bar
from dellcli.runtime.seeds import derive
from dellcli.storage import files, store, workfolder
from dellcli.training.new_agent import new_agent

log = logging.getLogger(__name__)


def run_stream(stream: StreamConfig) -> StreamReport:
    """Run or resume."""
    folder, run = stream.folder, stream.run
    path = folder / workfolder.REPORT
    with workfolder.claim(folder, COMMAND, stream.config):
        if not path.exists():
            references = run.references or default_references(run.schedule.names, run.training.threads)
            with compute.torch_threads(run.training.torch_threads):
                history = workfolder.once_as(StreamLog, folder, "log", lambda: _play_visits(stream, folder / "agent"))
            _release(folder / "agent", history)
            last = records.last_cycle(history, references)
            plugins = [each for each in environments_of(run.schedule.names) if each.name != "atari"]
            report = StreamReport(
                visits=history.visits,
                metrics=records.compute_metrics(history, last),
                last_cycle=last,
                overlap=run.overlap,
                config=stream.config,
                provenance=provenance([*run.training.agent.components(), *plugins], run.training.device),
            )
            files.write_document(path, records.KIND, report.model_dump(mode="json"))
        return validate(StreamReport, files.read_document(path, records.KIND), path)


def _play_visits(stream: StreamConfig, home: Path) -> StreamLog:
    training, games = stream.run.training, stream.run.schedule.sessions
    if (home / store.MANIFEST).exists():
        saved = SavedAgent.load(home, training.device)
    else:
        saved = new_agent(training, stream.run.seed)
    history = StreamLog.model_validate(saved.manifest.log)
    if done := len(history.visits):
        log.info("Resuming after visit %d. The agent starts as it would after a power cut.", done)
    agent = LearningAgent(
        saved,
        home,
        learn_steps=training.learn_steps,
        seed=derive(stream.run.seed, "agent", done),
        threads=training.threads,
        joystick=True,
    )
    with progress_bar("Stream", (len(games) - done) * stream.visit_steps) as advance:
        for index in range(done, len(games)):
            with compute.seeded(derive(stream.run.seed, "visit", index)):
                visit = _visit(stream, agent, index, index == done, advance)
            history.visits.append(visit)
            saved.manifest.log = history.model_dump()
            agent.save()
            log.info(
                "Visit %d/%d: %s, task %s, %.0f points", index + 1, len(games), visit.game, visit.task, visit.points
            )
    return history


def _visit(
    stream: StreamConfig, agent: LearningAgent, index: int, restarted: bool, advance: Callable[[float], None]
) -> VisitLog:
    """The agent gets screens, rewards, ends and lives, and nothing that marks the change of game."""
    game, steps = stream.run.schedule.sessions[index], stream.visit_steps
    scores = [0.0]
    changes = []
    seconds = np.zeros(steps)
    seed = derive(stream.run.seed, "emulator", index)
    env = single_env(game, stream.delay)
    if capture := stream.run.training.capture:
        env = Captured(env, capture, seed)
    with closing(env):
        screen, _ = env.reset(seed=seed)
        for step in range(steps):
            began = time.perf_counter()
            action = agent(screen)
            seconds[step] = time.perf_counter() - began
            screen, reward, terminated, truncated, info = env.step(action)
            began = time.perf_counter()
            agent.observe(reward, terminated, truncated, {"lives": info["lives"]})
            seconds[step] += time.perf_counter() - began
            while agent.changes:
                changes.append(agent.changes.popleft().model_copy(update={"step": step}))
            scores[-1] += float(reward)
            if terminated or truncated:
                scores.append(0.0)
                screen, _ = env.reset()
            advance(1)
    median, p99, slowest = 1000 * np.quantile(seconds, [0.5, 0.99, 1])
    late = int((1000 * seconds > records.STEP_MS).sum())
    return VisitLog(
        game=game,
        steps=steps,
        points=sum(scores),
        scores=scores[:-1],
        changes=changes,
        task=agent.task,
        restarted=restarted,
        times=StepTimes(median_ms=median, p99_ms=p99, slowest_ms=slowest, late=late),
    )


def _release(home: Path, history: StreamLog) -> None:
    """Name the tasks for people. Without the run's log, the agent is free to go on learning."""
    with files.locked(home):
        saved = SavedAgent.load(home)
        for task, label in saved.manifest.tasks.items():
            label.game = history.first_games().get(task, label.game)
        saved.manifest.log = {}
        saved.save(home)
