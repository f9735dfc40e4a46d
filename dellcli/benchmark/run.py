"""A whole benchmark run: its sessions, the closing pass and the report, saved as it goes."""

import logging
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import fmean

from dellcli.agent.saved import SavedAgent
from dellcli.benchmark.config import RunConfig, check_resumable
from dellcli.benchmark.metrics import References, compute_metrics, game_results
from dellcli.benchmark.records import PROTOCOL_VERSION, Config, Log, Report, read_report
from dellcli.benchmark.references import default_references
from dellcli.benchmark.session import Harness
from dellcli.benchmark.tracking import TensorBoard, Tracker
from dellcli.envs.installed import environments_of
from dellcli.registry.provenance import provenance
from dellcli.runtime import compute
from dellcli.runtime.progress import progress_bar
from dellcli.storage import files, store, workfolder
from dellcli.training.new_agent import new_agent

log = logging.getLogger(__name__)


def run_benchmark(run: RunConfig, on_report: Callable[[Report], None]) -> Report:
    """Run or resume. `on_report` is called before report.json is written, which marks the run as finished."""
    folder = run.folder
    with workfolder.claim(folder, "bench", run.config):
        check_resumable(folder)
        if not (folder / workfolder.REPORT).exists():
            training = run.training
            references = run.references or default_references(
                run.schedule.names, training.threads, training.episode_steps
            )
            with files.locked(folder / "agent"), compute.torch_threads(training.torch_threads):
                history = workfolder.once_as(
                    Log, folder, "log", lambda: _run_sessions(run, references, folder / "agent")
                )
                _drop_log(folder / "agent")
            report = _report(run, history, references)
            on_report(report)
            files.write_bytes(folder / workfolder.REPORT, files.to_json(report.model_dump(mode="json")).encode())
        return read_report(folder)


def _run_sessions(run: RunConfig, references: References, home: Path) -> Log:
    saved, history = _start_or_resume(run, home)
    sessions, names = run.schedule.sessions, run.schedule.names

    def save() -> None:
        saved.manifest.log = history.model_dump()
        saved.save(home)

    with (
        progress_bar("Benchmark", run.expected_steps - _steps_done(run, history)) as advance,
        closing(TensorBoard(run.folder, history.steps_learned) if run.track else Tracker()) as tracker,
    ):
        harness = Harness(run, saved, history, references, advance, tracker)
        if run.matrix and not history.matrix:
            history.matrix.append(harness.matrix_row(None))
        for index in range(len(history.sessions), len(sessions)):
            session = harness.session(index)
            history.sessions.append(session)
            if run.matrix and session.mode == "learn":
                history.matrix.append(harness.matrix_row(index))
            save()
            harness.track("scores", {session.game: fmean(session.scores)})
            harness.track("sizes", session.sizes.model_dump())
            log.info(
                "Session %d/%d: %s, %s (%s), task %d, score %.0f",
                *(index + 1, len(sessions), session.game, session.mode, session.reason),
                *(session.task, fmean(session.scores)),
            )
        for game in names[len(history.closing) :]:
            history.closing.append(harness.closing(game))
            save()
            harness.track("final_scores", {game: fmean(history.closing[-1].scores)})
    return history


def _start_or_resume(run: RunConfig, home: Path) -> tuple[SavedAgent, Log]:
    if (home / store.MANIFEST).exists():
        saved = SavedAgent.load(home, run.training.device)
        history = Log.model_validate(saved.manifest.log)
        log.info("Resuming after session %d.", len(history.sessions))
        return saved, history
    saved = new_agent(run.training, run.seed)
    return saved, Log(
        identifies=saved.agent.identifies, full_screen=saved.agent.full_screen, initial_sizes=saved.sizes()
    )


def _steps_done(run: RunConfig, history: Log) -> int:
    scored = len(history.sessions) + len(history.closing)
    done = history.steps_learned + scored * run.scoring_steps
    return min(done, run.expected_steps - 1)


def _drop_log(home: Path) -> None:
    """Without the run's log, the agent is free to go on learning."""
    saved = SavedAgent.load(home)
    saved.manifest.log = {}
    saved.save(home)


def _report(run: RunConfig, history: Log, references: References) -> Report:
    games, config = game_results(history, run.schedule, references), run.config
    plugins = [each for each in environments_of(run.schedule.names) if each.name != "atari"]
    sources = sorted({game.max_source for game in games if game.max_source})
    return Report(
        **dict(history),
        protocol_version=PROTOCOL_VERSION,
        metrics=compute_metrics(history, games, run.switch),
        games=games,
        overlap=run.overlap,
        config=Config.model_validate(config),
        provenance=provenance([*run.training.agent.components(), *plugins], run.training.device)
        | {"weights": config["weights"], "references": sources},
    )
