"""Runs that are published: their reports go to the leaderboard, and their figures into a result."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import dellcli
from benchmarks.measurements import HOME
from dellcli.benchmark.reports import read_report
from dellcli.storage.files import Json
from dellcli.storage.workfolder import REPORT

REPORTS = HOME / "reports"


def sweep(seeds: Mapping[str, int], folder: Path, **flags: object) -> list[Path]:
    """Each method on so many seeds, counted from 1. It returns the runs' folders."""
    folders = []
    for count in sorted(set(seeds.values()), reverse=True):
        methods = [method for method in seeds if seeds[method] == count]
        runs = dellcli.sweep(methods=methods, seeds=list(range(1, count + 1)), out=folder, **flags)["runs"]
        if failed := [run["folder"] for run in runs if run["error"]]:
            raise SystemExit(f"These runs failed: {', '.join(failed)}.")
        folders += [Path(run["folder"]) for run in runs]
    return folders


def publish(folders: list[Path], group: str, metrics: Iterable[str] = ()) -> Json:
    """Each method's runs, and the methods that it leads beyond noise: in the headline, and in each of `metrics`."""
    (REPORTS / group).mkdir(parents=True, exist_ok=True)
    methods: Json = {}
    for folder in folders:
        report = read_report(folder)
        method, seed = report.config.method, report.config.seed
        shutil.copyfile(folder / REPORT, REPORTS / group / f"{method}-seed{seed}.json")
        methods.setdefault(method, []).append({"seed": seed} | report.metrics.model_dump())
    verdicts = {}
    for metric in (None, *metrics):
        (ranking,) = dellcli.compare(folders, metric=metric)["groups"]
        verdicts[ranking["headline"]] = {row["label"]: row["ahead_of"] for row in ranking["rows"]}
    return {"methods": methods, "ahead_of": verdicts}
