"""A whole benchmark run: its sessions, the closing pass and the report, saved as it goes."""

import logging
from pathlib import Path
from statistics import fmean
from typing import Any

from dellcli import compute, files, workfolder
from dellcli.agent import store
from dellcli.agent.saved import SavedAgent
from dellcli.benchmark.metrics import References, compute_metrics, game_results
from dellcli.benchmark.plan import Plan, plan_bench
from dellcli.benchmark.records import Config, Log, Report, read_report
from dellcli.benchmark.references import default_references
from dellcli.benchmark.session import Harness
from dellcli.files import Json
from dellcli.progress import progress_bar
from dellcli.reporting.page import run_page
from dellcli.reporting.provenance import PROTOCOL_VERSION, provenance

log = logging.getLogger(__name__)

PAGE = "report.html"


def bench(**arguments: Any) -> Json:
    """Run the benchmark, or resume it, and return its report. The arguments are those of `plan_bench`."""
    return run_plan(plan_bench(**arguments)).model_dump(mode="json")


def run_plan(plan: Plan) -> Report:
    folder = plan.folder
    with workfolder.claim(folder, "bench", plan.config):
        if not (folder / workfolder.REPORT).exists():
            references = plan.references or default_references(plan.schedule.names, plan.setup.threads)
            with files.locked(folder / "agent"), compute.torch_threads(plan.setup.torch_threads):
                history = workfolder.once(folder, "log", lambda: _live(plan, references, folder / "agent"))
                _release(folder / "agent")
            report = _report(plan, Log.model_validate(history), references)
            files.write_bytes(folder / PAGE, run_page(report).encode())
            files.write_bytes(folder / workfolder.REPORT, files.to_json(report.model_dump(mode="json")).encode())
        return read_report(folder)


def _live(plan: Plan, references: References, home: Path) -> Json:
    saved, history = _wake(plan, home)
    sessions, names = plan.schedule.sessions, plan.schedule.names

    def save() -> None:
        saved.manifest.log = history.model_dump()
        saved.save(home)

    with progress_bar("Benchmark", plan.expected_steps - _steps_done(plan, history)) as advance:
        harness = Harness(plan, saved, references, advance)
        for index in range(len(history.sessions), len(sessions)):
            session = harness.session(index)
            history.sessions.append(session)
            save()
            log.info(
                "Session %d/%d: %s, %s (%s), task %d, score %.0f",
                *(index + 1, len(sessions), session.game, session.mode, session.reason),
                *(session.task, fmean(session.scores)),
            )
        for game in names[len(history.closing) :]:
            history.closing.append(harness.closing(game))
            save()
    return history.model_dump()


def _wake(plan: Plan, home: Path) -> tuple[SavedAgent, Log]:
    setup = plan.setup
    if (home / store.MANIFEST).exists():
        saved = SavedAgent.load(home, setup.device)
        history = Log.model_validate(saved.manifest.log)
        log.info("Resuming after session %d.", len(history.sessions))
        return saved, history
    saved = SavedAgent.create(setup.blueprint, plan.seed, setup.device, setup.threads)
    return saved, Log.model_validate({"identifies": saved.agent.identifies, "initial_sizes": saved.sizes()})


def _steps_done(plan: Plan, history: Log) -> int:
    scored = len(history.sessions) + len(history.closing)
    done = sum(session.learn_steps for session in history.sessions) + scored * plan.scoring_steps
    return min(done, plan.expected_steps - 1)


def _release(home: Path) -> None:
    """Without the run's log, the agent is free to go on learning."""
    saved = SavedAgent.load(home)
    saved.manifest.log = {}
    saved.save(home)


def _report(plan: Plan, history: Log, references: References) -> Report:
    games, config = game_results(history, plan.schedule, references), plan.config
    sources = sorted({game.max_source for game in games if game.max_source})
    return Report(
        **dict(history),
        protocol_version=PROTOCOL_VERSION,
        metrics=compute_metrics(history, games),
        games=games,
        overlap=plan.overlap,
        config=Config.model_validate(config),
        provenance=provenance(plan.setup.blueprint.system.components(), plan.setup.device)
        | {"weights": config["weights"], "references": sources},
    )
