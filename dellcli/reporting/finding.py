"""Finding the runs at or under some paths: those that finished, and those that did not."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from dellcli.benchmark.reports import AnyReport, read_report, report_type
from dellcli.benchmark.session_run import SessionRun
from dellcli.benchmark.stream_run import StreamRun
from dellcli.benchmark.verify import mismatches
from dellcli.errors import DellError, validate
from dellcli.experiments.sweep import SWEEP, read_sweep
from dellcli.storage import files, workfolder


class Unfinished(BaseModel):
    """A run without a report. Its method and seed are known if it got as far as making its folder."""

    folder: str
    method: str | None = None
    seed: int | None = None
    error: str | None = None  # as its sweep recorded it


def gather(paths: Sequence[Path]) -> dict[Path, AnyReport]:
    """The reports, in the order of their files. One whose metrics do not follow from its log is refused."""
    found: set[Path] = set()
    for path in paths:
        own = [path] if path.is_file() and not _is_sweep(path) else list(_under(path))
        if not (own or _is_sweep(path) or unfinished([path])):
            raise DellError(f"{path} holds no report of a finished `dell bench` run.")
        found.update(file.resolve() for file in own)
    if not found:
        folders = ", ".join(run.folder for run in unfinished(paths)) or "none"
        raise DellError(f"There is no report of a finished `dell bench` run. Unfinished: {folders}.")
    reports = {}
    for file in sorted(found):
        reports[file] = read_report(Path(shown(file)))
        if faults := list(mismatches(reports[file])):
            raise DellError(f"{shown(file)} is rejected: {'; '.join(faults[:5])}.")
    return reports


def _under(folder: Path) -> Iterator[Path]:
    """The reports under a folder. A damaged one is among them, since it must be refused and not passed over."""
    for file in sorted(folder.rglob("[!.]*.json")):
        data = file.read_bytes()
        if report_type(data) or (file.name == workfolder.REPORT and b'"dell-' not in data):
            yield file


def _is_sweep(path: Path) -> bool:
    return path.name == SWEEP and path.is_file() and b'"dell-sweep"' in path.read_bytes()


def sequential_runs(reports: Mapping[Path, AnyReport]) -> set[Path]:
    """Those of a sweep that adds seeds until there is a verdict. Of a report of DeLL 0.2.0, only its sweep says so."""
    sweeps = {path: path.parent.parent / SWEEP for path in reports}
    adding = {file for file in set(sweeps.values()) if _is_sweep(file) and read_sweep(file).until_decided}
    return {path for path, file in sweeps.items() if reports[path].sequential or file in adding}


def unfinished(paths: Sequence[Path]) -> list[Unfinished]:
    """The runs that crashed, were stopped or are still going, and those that a sweep could not start."""
    found: dict[Path, Unfinished] = {}
    for file in _named(workfolder.CONFIG, paths):
        if b'"dell-config"' in file.read_bytes():
            held = files.read_document(file, "config")
            if held.get("command") in (SessionRun.command, StreamRun.command):
                known = {key: held.get("config", {}).get(key) for key in ("method", "seed")}
                found[file.parent] = validate(Unfinished, known | {"folder": shown(file.parent)}, file)
    for file in filter(_is_sweep, _named(SWEEP, paths)):
        for run in read_sweep(file).runs:
            if run.status in (None, "failed"):
                folder = file.parent / run.folder.name  # the sweep may have been moved since
                found.setdefault(folder, Unfinished(folder=shown(folder))).error = run.error
    return [run for folder, run in sorted(found.items()) if not (folder / workfolder.REPORT).exists()]


def _named(name: str, paths: Sequence[Path]) -> list[Path]:
    return sorted({file.resolve() for path in paths for file in ([path] if path.name == name else path.rglob(name))})


def shown(path: Path) -> str:
    """An absolute path, from the working folder if it lies there."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
