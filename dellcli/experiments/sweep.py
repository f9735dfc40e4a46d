"""Methods x specs x a grid of options or components x seeds, each a benchmark run in a folder of its own."""

import hashlib
import logging
import math
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from dellcli.benchmark.config import draft_run, ready, with_spec
from dellcli.benchmark.meanings import LACKING, MEASURES, NO_MAXIMUM, check_rankable
from dellcli.benchmark.reports import mark_sequential
from dellcli.benchmark.run import Run, check_folder
from dellcli.benchmark.sequential import looks
from dellcli.config import KINDS, BenchFlags, SweepFlags
from dellcli.errors import DellError, suggest, validate
from dellcli.experiments.cluster import on_cluster, portable, require_ray
from dellcli.experiments.processes import Runner, in_processes
from dellcli.runtime import cores, memory
from dellcli.storage import files, workfolder

log = logging.getLogger(__name__)

SWEEP = "sweep.json"
MAX_RUNS = 2000
MAX_SEEDS = 20  # by default, for a sweep that goes on until it is decided
RUN_MB = 2000  # all but one of the shipped reports peak between 800 and 1,900


class RunStatus(BaseModel):
    folder: Path
    status: Literal["done", "done before", "failed"] | None  # None while it is still due
    error: str | None = None


class SweepReport(BaseModel):
    runs: list[RunStatus]
    until_decided: bool = False
    decided: bool | None = None  # whether every pair has a verdict; None until such a sweep has ended without a failure
    verdicts: list[str] = []  # in words


class Standing(NamedTuple):
    """What a comparison makes of a sweep's runs so far."""

    tied: set[Path]  # the resolved folders of the methods that are still tied with another
    decided: bool
    verdicts: list[str]


Judge = Callable[[list[Path], str | None], Standing]
"""It is given the folders of finished runs, and the metric that the user chose."""


class PlannedRun(NamedTuple):
    flags: BenchFlags
    run: Run
    finished: bool
    name: str  # its folder's without the seed, and so the same for runs that differ only in their seeds


def plan_sweep(flags: SweepFlags, shared: BenchFlags) -> dict[Path, PlannedRun]:
    """Every run by its folder. Each is configured, and so checked, before any starts."""
    _check_seeds(flags)
    _check_grid(flags, shared)
    if flags.metric is not None:
        check_rankable(flags.metric)
        if not flags.until_decided:
            raise DellError("--metric is what --until-decided decides by. Add that, or give it to `dell report`.")
    workfolder.check_writable(flags.out)
    if flags.ray:
        require_ray()
    if flags.ray and shared.device == "cuda" and not flags.gpus:
        raise DellError("On Ray a run sees only the GPUs that it reserves. With --device cuda, add --gpus 1.")
    if not flags.until_decided:
        return _plan(flags, shared, flags.seeds)
    first = _plan(flags, shared, flags.seeds[:1]).values()
    _check_decidable(flags, first)
    return _plan(flags, shared, _rounds(flags, first)[-1])


def _plan(flags: SweepFlags, shared: BenchFlags, seeds: Iterable[int]) -> dict[Path, PlannedRun]:
    axes: list[Any] = [flags.methods or [None], flags.specs or [None], dict.fromkeys(seeds), *flags.grid.values()]
    if (count := math.prod(map(len, axes))) > MAX_RUNS:
        raise DellError(f"That makes {count:,} runs, over the limit of {MAX_RUNS:,} in a sweep.")
    runs: dict[Path, PlannedRun] = {}
    for method, spec, seed, *values in product(*axes):
        chosen = dict(zip(flags.grid, values, strict=True))
        components = {key: chosen.pop(key) for key in flags.grid if "." not in key}
        settings = (shared.settings or {}) | chosen
        own = {"method": method, "spec": spec, "seed": seed, "threads": shared.threads or 1, "settings": settings}
        its_flags = with_spec(shared.model_copy(update=own | components))
        if flags.ray:
            its_flags = portable(its_flags)
        # A cluster's GPUs are not here.
        run = draft_run(its_flags.model_copy(update={"device": "cpu"}) if flags.ray else its_flags)
        name = _name(run, spec, list(flags.grid))
        folder = flags.out / f"{name}-seed{seed}"
        if folder in runs and runs[folder].run.config != run.config:
            raise DellError(f"Two runs would share the folder {folder}. Give the specs different file names.")
        run = replace(run, out=folder)
        finished = _finished(run)
        run = ready(run, shared.threads)
        runs[folder] = PlannedRun(its_flags.model_copy(update={"threads": run.training.threads}), run, finished, name)
    return runs


def _rounds(flags: SweepFlags, runs: Collection[PlannedRun]) -> list[list[int]]:
    """The seeds that a method has after each round. Those that are added count up from the highest that was given."""
    given = list(dict.fromkeys(flags.seeds))
    if not flags.until_decided:
        return [given]
    most = flags.max_seeds or MAX_SEEDS
    seeds = given + [max(given) + n for n in range(1, most)]
    return [seeds[: max(look, len(given))] for look in looks(_methods(flags, runs)) if look <= most]


def _methods(flags: SweepFlags, runs: Collection[PlannedRun]) -> int:
    """How many rows the table of each spec will have."""
    return len({each.name for each in runs}) // (len(set(flags.specs)) or 1)


def _check_seeds(flags: SweepFlags) -> None:
    given = len(set(flags.seeds))
    if not given:
        raise DellError("The list of seeds is empty, so there is nothing to run. Give at least one.")
    if flags.max_seeds and not flags.until_decided:
        raise DellError("--max-seeds is the limit of --until-decided. Add that, or list the seeds with --seeds.")
    if flags.until_decided and given > (most := flags.max_seeds or MAX_SEEDS):
        raise DellError(f"--seeds names {given} seeds, over the limit of {most}. Raise --max-seeds.")


def _check_decidable(flags: SweepFlags, runs: Collection[PlannedRun]) -> None:
    methods = _methods(flags, runs)
    if methods < 2:
        raise DellError("--until-decided needs two methods to compare. Name them with --method or --grid.")
    if len({each.run.config.get("switch") for each in runs}) > (len(flags.specs) or 1):
        raise DellError("These methods switch by different rules, so they would not be compared. Add --switch first.")
    for each in runs:
        if cause := _why_unranked(each.run, flags.metric):
            by = f" by {flags.metric}" if flags.metric else ""
            raise DellError(f"--until-decided cannot rank {each.name}{by}: {cause}")
    if not _rounds(flags, runs):
        fewest = min(looks(methods), default=None)
        remedy = f"Raise --max-seeds to {fewest} or more." if fewest else "Compare fewer of them."
        raise DellError(f"Among {methods} methods, --until-decided could reach no verdict within its limit. {remedy}")


def _why_unranked(run: Run, metric: str | None) -> str | None:
    if metric is None:
        return None if run.has_maximum else NO_MAXIMUM
    if metric not in run.metrics:
        return "this kind of run has no such metric."
    return next((LACKING[need] for need in MEASURES[metric].needs if need not in run.offers), None)


def _check_grid(flags: SweepFlags, shared: BenchFlags) -> None:
    kinds = [kind for kind in KINDS if kind in BenchFlags.model_fields]
    for key, values in flags.grid.items():
        if not values:
            raise DellError(f"The grid gives {key} no values, so there is nothing to run.")
        if key in (shared.settings or {}):
            raise DellError(f"{key} is given by both --set and --grid. Leave one out.")
        if "." not in key and key not in kinds:
            raise DellError(f"Cannot vary '{key}': write KIND.OPTION=VALUES or KIND=NAMES.{suggest(key, kinds)}")
        if "." not in key and getattr(shared, key):
            raise DellError(f"The {key} is given by both --{key} and --grid. Leave one out.")


def _name(run: Run, spec: Path | None, grid: list[str]) -> str:
    """Options are named by their checked values, so 1e-3 and 0.001 are one run."""
    agent = run.training.agent
    size = f"{len(run.schedule.games)}x{len(run.schedule.sessions)}"
    words = [re.sub(r"[^\w-]", "-", f"{run.folder_prefix}{agent.method}-{spec.stem if spec else size}")]
    for key in grid:
        value = str(agent.option(key) if "." in key else getattr(agent, key).name)
        plain = re.fullmatch(r"[\w.+-]{1,30}", value)
        words.append(f"{key}={value if plain else hashlib.sha256(value.encode()).hexdigest()[:8]}")
    return "-".join(words)


def local_jobs(flags: SweepFlags, runs: dict[Path, PlannedRun]) -> int:
    """Unless the flags say, as many as both the cores and the memory hold."""
    due = [each.run.training for each in runs.values() if not each.finished]
    threads = max((each.threads for each in due), default=1)
    return flags.jobs or max(min(cores.usable_cores() // threads, int(memory.usable_mb() // RUN_MB)), 1)


def sweep(flags: SweepFlags, shared: BenchFlags, runner: Runner, judge: Judge) -> SweepReport:
    runs = plan_sweep(flags, shared)
    names = {each.name for each in runs.values()}
    status: dict[Path, RunStatus] = {}
    with files.locked(flags.out):
        for seeds in _rounds(flags, runs.values()):
            wanted = {folder: each for folder, each in runs.items() if each.name in names and each.run.seed in seeds}
            _run_round({folder: run for folder, run in wanted.items() if folder not in status}, flags, runner, status)
            # A verdict without the failed runs would flatter their method.
            if not flags.until_decided or any(run.error for run in status.values()):
                return SweepReport(runs=list(status.values()), until_decided=flags.until_decided)
            standing = judge(list(status), flags.metric)
            names = {runs[folder].name for folder in status if folder.resolve() in standing.tied}
            if not names:
                break
        outcome: dict[str, Any] = {"decided": standing.decided, "verdicts": standing.verdicts}
        _record(flags, status.values(), **outcome)
    return SweepReport(runs=list(status.values()), until_decided=True, **outcome)


def _run_round(runs: dict[Path, PlannedRun], flags: SweepFlags, runner: Runner, status: dict[Path, RunStatus]) -> None:
    for folder, run in runs.items():
        status[folder] = RunStatus(folder=folder, status="done before" if run.finished else None)
    _record(flags, status.values())
    if flags.until_decided:
        for folder in (folder for folder, run in runs.items() if run.finished):
            mark_sequential(folder)
    if not (due := {folder: run.flags for folder, run in runs.items() if not run.finished}):
        return
    outcomes = on_cluster(runner, due, flags) if flags.ray else in_processes(runner, due, local_jobs(flags, runs))
    for count, (folder, error) in enumerate(outcomes, 1):
        status[folder] = RunStatus(folder=folder, status="failed" if error else "done", error=error)
        if flags.until_decided and not error:
            mark_sequential(folder)
        log.info("%d/%d %s: %s", count, len(due), folder.name, error or "done")
        _record(flags, status.values())


def read_sweep(path: Path) -> SweepReport:
    return validate(SweepReport, files.read_document(path, "sweep"), path)


def _record(flags: SweepFlags, runs: Iterable[RunStatus], **outcome: Any) -> None:
    """Beside those of earlier sweeps into this folder, so that a comparison can name every run that is missing."""
    path = flags.out / SWEEP
    earlier = read_sweep(path) if path.exists() else SweepReport(runs=[])
    latest = {run.folder.name: run for run in (*earlier.runs, *runs)}
    until_decided = flags.until_decided or earlier.until_decided
    report = SweepReport(runs=list(latest.values()), until_decided=until_decided, **outcome)
    files.write_document(path, "sweep", report.model_dump(mode="json"))


def _finished(run: Run) -> bool:
    """Whether the run's folder holds its report. One that holds other work is refused."""
    config = run.config
    if done := (run.folder / workfolder.REPORT).exists():  # it counts on whichever device it ran
        config["device"] = files.read_document(run.folder / workfolder.CONFIG, "config")["config"].get("device")
    check_folder(run, config)
    return done
