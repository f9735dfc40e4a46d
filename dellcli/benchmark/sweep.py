"""Methods x specs x seeds, each a benchmark run in a folder of its own."""

import json
import logging
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from dellcli import cores, files, workfolder
from dellcli.agent.system import DEFAULT_METHOD
from dellcli.benchmark.plan import Plan, plan_bench
from dellcli.errors import DellError
from dellcli.files import Json

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    arguments: Json  # those of `plan_bench`, less `out`
    folder: Path


Outcomes = Iterator[tuple[Run, str | None]]
"""Each run as it ends, with its error if it failed."""


def sweep(
    *,
    methods: Sequence[str] = (),
    specs: Sequence[str] = (),
    seeds: Sequence[int] = (0, 1, 2),
    out: Path = Path("runs/sweep"),
    threads: int | None = None,
    jobs: int | None = None,
    ray: str | None = None,
    gpus: float = 0,
    **shared: Any,
) -> Json:
    """Every run is planned, and so checked, before any starts. `ray` is a cluster's address."""
    runs: dict[Path, Run] = {}
    status: dict[Path, Json] = {}
    here: Json = {"device": "cpu"} if ray else {}  # a cluster's GPUs are not here
    for method, spec, seed in product(methods or [DEFAULT_METHOD], specs or [None], seeds):  # type: ignore[list-item]
        arguments: Json = shared | {"method": method, "spec": spec, "seed": seed, "threads": threads or 1}
        plan = plan_bench(**arguments | here)
        size = Path(spec).stem if spec else f"{len(plan.schedule.games)}x{len(plan.schedule.sessions)}"
        folder = out / re.sub(r"[^\w-]", "-", f"{method}-{size}-seed{seed}")
        if runs.setdefault(folder, Run(arguments, folder)).arguments != arguments:
            raise DellError(f"Two runs would share the folder {folder}. Give the specs different file names.")
        status[folder] = {
            "folder": str(folder),
            "status": "done before" if _finished(plan, folder) else None,
            "error": None,
        }
    due = [run for run in runs.values() if not status[run.folder]["status"]]
    with files.locked(out):
        if ray:
            from dellcli.benchmark.cluster import on_cluster

            outcomes = on_cluster(due, ray, gpus)
        else:
            outcomes = _locally(due, jobs or max(cores.usable_cores() // (threads or 1), 1))
        for count, (run, error) in enumerate(outcomes, 1):
            status[run.folder] |= {"status": "failed" if error else "done", "error": error}
            log.info("%d/%d %s: %s", count, len(due), run.folder.name, error or "done")
        return files.write_document(out / "sweep.json", "sweep", {"runs": list(status.values())})


def _finished(plan: Plan, folder: Path) -> bool:
    config = plan.config
    if done := (folder / workfolder.REPORT).exists():
        config["device"] = files.read_document(folder / workfolder.REPORT, "report")["config"]["device"]
    workfolder.check(folder, "bench", config)
    return done


def _locally(runs: list[Run], jobs: int) -> Outcomes:
    pool = ThreadPoolExecutor(jobs)
    try:
        started = {pool.submit(_in_a_process, run): run for run in runs}
        for future in as_completed(started):
            yield started[future], future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _in_a_process(run: Run) -> str | None:
    """A process of its own, so that a crash harms no other run."""
    result = subprocess.run(
        [sys.executable, "-P", "-c", "import dellcli, json, sys; dellcli.bench(**json.load(sys.stdin))"],
        input=json.dumps(run.arguments | {"out": run.folder}, default=str),
        env=os.environ | {"OMP_NUM_THREADS": str(run.arguments["threads"])},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode == 0:
        return None
    last = result.stderr.strip().rpartition("\n")[2].removeprefix("dellcli.errors.DellError: ")
    return last if result.returncode == 1 and last else f"its process ended with status {result.returncode}"
