"""Methods x specs x seeds, each a benchmark run in a folder of its own."""

import logging
import re
from itertools import product
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from dellcli.benchmark.config import RunConfig, configure_run
from dellcli.config import BenchFlags, SweepFlags
from dellcli.errors import DellError
from dellcli.experiments.cluster import on_cluster
from dellcli.experiments.processes import Runner, in_processes
from dellcli.runtime import cores
from dellcli.storage import files, workfolder

log = logging.getLogger(__name__)


class RunStatus(BaseModel):
    folder: Path
    status: Literal["done", "done before", "failed"] | None
    error: str | None = None


class SweepReport(BaseModel):
    runs: list[RunStatus]


def sweep(flags: SweepFlags, shared: BenchFlags, runner: Runner) -> SweepReport:
    """Every run is configured, and so checked, before any starts."""
    runs: dict[Path, BenchFlags] = {}
    status: dict[Path, RunStatus] = {}
    threads = shared.threads or 1
    for method, spec, seed in product(flags.methods or [None], flags.specs or [None], flags.seeds):
        run = shared.model_copy(update={"method": method, "spec": spec, "seed": seed, "threads": threads})
        config = configure_run(run.model_copy(update={"device": "cpu"}) if flags.ray else run)  # its GPUs are not here
        size = spec.stem if spec else f"{len(config.schedule.games)}x{len(config.schedule.sessions)}"
        folder = flags.out / re.sub(r"[^\w-]", "-", f"{config.training.agent.method}-{size}-seed{seed}")
        if runs.setdefault(folder, run) != run:
            raise DellError(f"Two runs would share the folder {folder}. Give the specs different file names.")
        status[folder] = RunStatus(folder=folder, status="done before" if _finished(config, folder) else None)
    due = {folder: run for folder, run in runs.items() if not status[folder].status}
    with files.locked(flags.out):
        if flags.ray:
            outcomes = on_cluster(runner, due, flags.ray, flags.gpus)
        else:
            outcomes = in_processes(runner, due, flags.jobs or max(cores.usable_cores() // threads, 1))
        for count, (folder, error) in enumerate(outcomes, 1):
            status[folder] = RunStatus(folder=folder, status="failed" if error else "done", error=error)
            log.info("%d/%d %s: %s", count, len(due), folder.name, error or "done")
        report = SweepReport(runs=list(status.values()))
        files.write_document(flags.out / "sweep.json", "sweep", report.model_dump(mode="json"))
        return report


def _finished(run: RunConfig, folder: Path) -> bool:
    config = run.config
    if done := (folder / workfolder.REPORT).exists():
        config["device"] = files.read_document(folder / workfolder.REPORT, "report")["config"]["device"]
    workfolder.check(folder, "bench", config)
    return done
