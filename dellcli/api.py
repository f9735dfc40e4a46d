"""The public functions that take a command's flags as keyword arguments."""

import logging
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dellcli.benchmark.config import configure_run
from dellcli.benchmark.reports import AnyReport, read_report
from dellcli.benchmark.rerun import compare_runs, configure_rerun
from dellcli.benchmark.run import Run, run_benchmark
from dellcli.config import BenchFlags, PretrainFlags, RerunFlags, SweepFlags
from dellcli.errors import DellError, validate
from dellcli.experiments.sweep import Standing
from dellcli.experiments.sweep import sweep as run_sweep
from dellcli.storage import files
from dellcli.storage.files import Json
from dellcli.training.pretrain import run_pretraining

if TYPE_CHECKING:
    from dellcli.reporting.results import Results

log = logging.getLogger(__name__)

PAGE = "report.html"

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def plan_bench(**flags: Any) -> Run:
    """Check the same arguments as `bench` does, and run nothing.

    The result has `config`, `folder` and `estimated_minutes`.
    """
    return configure_run(validate(BenchFlags, flags, "bench"))


def bench(**flags: Any) -> Json:
    """Run `dell bench`, or resume it, and return its report as a dictionary.

    Each flag is a keyword argument. `--set` is `settings={"learner.lr": 1e-3}`.
    """
    return run_with_page(plan_bench(**flags)).model_dump(mode="json")


def rerun(run: str | PathLike[str], out: str | PathLike[str], **flags: Any) -> Json:
    """Run a report's config again, and return what `dell rerun` prints with --json.

    The other flags are `pretrained` and `threads`.
    """
    given = validate(RerunFlags, flags | {"run": run, "out": out}, "rerun")
    stored = read_report(given.run)
    again = run_with_page(configure_rerun(stored, given))
    return files.document("rerun", compare_runs(stored, again).model_dump())


def sweep(**flags: Any) -> Json:
    """Run `dell sweep`, and return what it prints with --json.

    `methods`, `specs` and `seeds` are lists, and `--grid` is `grid={"learner.lr": [1e-3, 3e-4]}`. A run that fails
    raises nothing and stops no other: see its `status`.
    """
    if singular := [name for name in ("method", "spec", "seed") if name in flags]:
        raise DellError(f"sweep: give a list as '{singular[0]}s', in place of '{singular[0]}'.")
    own = {name: flags.pop(name) for name in SweepFlags.model_fields if name in flags}
    if isinstance(grid := own.get("grid"), dict):  # as a command line would give the values
        own["grid"] = {key: [*map(str, each)] if isinstance(each, list | tuple) else each for key, each in grid.items()}
    report = run_sweep(validate(SweepFlags, own, "sweep"), validate(BenchFlags, flags, "sweep"), run_flags, standing)
    for run in report.runs:
        if run.error:
            log.warning("%s failed: %s", run.folder, run.error)
    return files.document("sweep", report.model_dump(mode="json"))


def compare(paths: Paths, *, out: Paths = (), **flags: Any) -> Json:
    """Do what `dell report` does, and return what it prints with --json.

    `paths` and `out` are one path or a list. The other flags are `against`, `metric`, `columns`, `figures`, and
    `rename`, which is a dictionary.
    """
    from dellcli.reporting import compare  # matplotlib is slow to import

    given = validate(compare.ReportFlags, flags | {"paths": _paths(paths), "out": _paths(out)}, "compare")
    return compare.compare(given).board.document()


def load_results(paths: Paths, rename: dict[str, str] | None = None) -> "Results":
    """Return the runs at or under `paths` as pandas tables, checked and labelled as by `dell report`.

    The tables are `runs`, `scores`, `visits`, `lessons`, `checkpoints`, `curves`, `matrix` and `diagnostics`.
    `arrays(score="final_normalised", group=None)` gives each method's array of seeds by games, for rliable. Its games
    are in the order of their names. Name the group if there are several.
    """
    from dellcli.reporting.finding import gather, unfinished
    from dellcli.reporting.leaderboard import leaderboard
    from dellcli.reporting.rankings import unfinished_note
    from dellcli.reporting.results import Results  # pandas is slow to import

    found = _paths(paths)
    board = leaderboard(gather(found), unfinished(found), rename=rename)
    if board.unfinished:
        log.warning(unfinished_note(board.unfinished))
    return Results(board)


def _paths(given: Paths) -> list[Path]:
    return [Path(each).expanduser() for each in ([given] if isinstance(given, str | PathLike) else given)]


def pretrain(**flags: Any) -> Json:
    """Run `dell pretrain`, and return its report, whose `weights` names the folder.

    `mappers` and `datasets` are lists.
    """
    return run_pretraining(validate(PretrainFlags, flags, "pretrain"))


def run_with_page(run: Run) -> AnyReport:
    def write_page(report: AnyReport) -> None:
        from dellcli.reporting.page import run_page  # matplotlib is slow to import

        files.write_bytes(run.folder / PAGE, run_page(report).encode())

    return run_benchmark(run, write_page)


def standing(folders: list[Path], metric: str | None) -> Standing:
    """How a sweep's runs compare, as `dell report` would judge them."""
    from dellcli.reporting.finding import gather
    from dellcli.reporting.leaderboard import leaderboard
    from dellcli.reporting.rankings import verdict_lines

    board = leaderboard(gather(folders), metric=metric)
    tied = {path.parent for group in board.groups for row in group.tied() for path in row.paths}
    return Standing(tied, all(group.decided for group in board.groups), verdict_lines(board))


def run_flags(flags: BenchFlags) -> None:
    """What each process of a sweep calls."""
    run_with_page(configure_run(flags))
