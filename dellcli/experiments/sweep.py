"""Methods x specs x a grid of options or components x seeds, each a benchmark run in a folder of its own."""

import hashlib
import logging
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from dellcli.benchmark.config import RunConfig, check_folder, draft_run, ready
from dellcli.config import KINDS, BenchFlags, SweepFlags
from dellcli.errors import DellError, suggest, validate
from dellcli.experiments.cluster import on_cluster, portable, require_ray
from dellcli.experiments.processes import Runner, in_processes
from dellcli.runtime import cores, memory
from dellcli.storage import files, workfolder

log = logging.getLogger(__name__)


MAX_RUNS = 2000
RUN_MB = 2000  # all but one of the shipped reports peak between 800 and 1,900


class RunStatus(BaseModel):
    folder: Path
    status: Literal["done", "done before", "failed"] | None  # None while it is still due
    error: str | None = None


class SweepReport(BaseModel):
    runs: list[RunStatus]


class PlannedRun(NamedTuple):
    flags: BenchFlags
    config: RunConfig
    finished: bool


def plan_sweep(flags: SweepFlags, shared: BenchFlags) -> dict[Path, PlannedRun]:
    """Every run by its folder. Each is configured, and so checked, before any starts."""
    _check_grid(flags, shared)
    workfolder.check_writable(flags.out)
    if flags.ray:
        require_ray()
    if flags.ray and shared.device == "cuda" and not flags.gpus:
        raise DellError("On Ray a run sees only the GPUs that it reserves. With --device cuda, add --gpus 1.")
    axes: list[Any] = [flags.methods or [None], flags.specs or [None], flags.seeds, *flags.grid.values()]
    if (count := math.prod(map(len, axes))) > MAX_RUNS:
        raise DellError(f"That makes {count:,} runs, over the limit of {MAX_RUNS:,} in a sweep.")
    runs: dict[Path, PlannedRun] = {}
    for method, spec, seed, *values in product(*axes):
        chosen = dict(zip(flags.grid, values, strict=True))
        components = {key: chosen.pop(key) for key in flags.grid if "." not in key}
        settings = (shared.settings or {}) | chosen
        own = {"method": method, "spec": spec, "seed": seed, "threads": shared.threads or 1, "settings": settings}
        run = shared.model_copy(update=own | components)
        if flags.ray:
            run = portable(run)
        config = draft_run(run.model_copy(update={"device": "cpu"}) if flags.ray else run)  # its GPUs are not here
        folder = flags.out / _name(config, spec, list(flags.grid))
        if folder in runs and runs[folder].config.config != config.config:
            raise DellError(f"Two runs would share the folder {folder}. Give the specs different file names.")
        finished = _finished(config, folder)
        config = ready(replace(config, out=folder), shared.threads)
        runs[folder] = PlannedRun(run.model_copy(update={"threads": config.training.threads}), config, finished)
    return runs


def _check_grid(flags: SweepFlags, shared: BenchFlags) -> None:
    kinds = [kind for kind in KINDS if kind in BenchFlags.model_fields]
    for key in flags.grid:
        if key in (shared.settings or {}):
            raise DellError(f"{key} is given by both --set and --grid. Leave one out.")
        if "." not in key and key not in kinds:
            raise DellError(f"Cannot vary '{key}': write KIND.OPTION=VALUES or KIND=NAMES.{suggest(key, kinds)}")
        if "." not in key and getattr(shared, key):
            raise DellError(f"The {key} is given by both --{key} and --grid. Leave one out.")


def _name(config: RunConfig, spec: Path | None, grid: list[str]) -> str:
    """Options are named by their checked values, so 1e-3 and 0.001 are one run."""
    agent, size = config.training.agent, f"{len(config.schedule.games)}x{len(config.schedule.sessions)}"
    words = [re.sub(r"[^\w-]", "-", f"{agent.method}-{spec.stem if spec else size}")]
    for key in grid:
        value = str(agent.option(key) if "." in key else getattr(agent, key).name)
        plain = re.fullmatch(r"[\w.+-]{1,30}", value)
        words.append(f"{key}={value if plain else hashlib.sha256(value.encode()).hexdigest()[:8]}")
    return "-".join([*words, f"seed{config.seed}"])


def local_jobs(flags: SweepFlags, runs: dict[Path, PlannedRun]) -> int:
    """Unless the flags say, as many as both the cores and the memory hold."""
    due = [run.config.training for run in runs.values() if not run.finished]
    threads = max((each.threads for each in due), default=1)
    return flags.jobs or max(min(cores.usable_cores() // threads, int(memory.usable_mb() // RUN_MB)), 1)


def sweep(flags: SweepFlags, shared: BenchFlags, runner: Runner) -> SweepReport:
    runs = plan_sweep(flags, shared)
    status = {
        folder: RunStatus(folder=folder, status="done before" if run.finished else None) for folder, run in runs.items()
    }
    due = {folder: run.flags for folder, run in runs.items() if not run.finished}
    with files.locked(flags.out):
        _record(flags.out, status.values())
        outcomes = on_cluster(runner, due, flags) if flags.ray else in_processes(runner, due, local_jobs(flags, runs))
        for count, (folder, error) in enumerate(outcomes, 1):
            status[folder] = RunStatus(folder=folder, status="failed" if error else "done", error=error)
            log.info("%d/%d %s: %s", count, len(due), folder.name, error or "done")
            _record(flags.out, status.values())
        return SweepReport(runs=list(status.values()))


def _record(out: Path, runs: Iterable[RunStatus]) -> None:
    """Beside those of earlier sweeps into this folder, so that a comparison can name every run that is missing."""
    path = out / "sweep.json"
    earlier = validate(SweepReport, files.read_document(path, "sweep"), path).runs if path.exists() else []
    latest = {run.folder.name: run for run in (*earlier, *runs)}
    files.write_document(path, "sweep", SweepReport(runs=list(latest.values())).model_dump(mode="json"))


def _finished(run: RunConfig, folder: Path) -> bool:
    config = run.config
    if done := (folder / workfolder.REPORT).exists():
        config["device"] = files.read_document(folder / workfolder.REPORT, "report")["config"]["device"]
    check_folder(folder, config)
    return done
