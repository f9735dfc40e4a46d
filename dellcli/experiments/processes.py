"""Running a sweep on this machine. Each run has a process of its own, so that a crash harms no other."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from dellcli.config import BenchFlags

Runner = Callable[[BenchFlags], None]
"""Does one run. It is sent to another process, so it must be a module's own function."""

Outcomes = Iterator[tuple[Path, str | None]]
"""Each run's folder as it ends, with its error if it failed."""

CHILD = "import pickle, sys; runner, flags = pickle.load(sys.stdin.buffer); runner(flags)"


def in_processes(runner: Runner, runs: dict[Path, BenchFlags], jobs: int) -> Outcomes:
    pool = ThreadPoolExecutor(jobs)
    try:
        started = {pool.submit(_run, runner, flags, folder): folder for folder, flags in runs.items()}
        for future in as_completed(started):
            yield started[future], future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _run(runner: Runner, flags: BenchFlags, folder: Path) -> str | None:
    result = subprocess.run(
        [sys.executable, "-P", "-c", CHILD],
        input=pickle.dumps((runner, flags.model_copy(update={"out": folder}))),
        env=os.environ | {"OMP_NUM_THREADS": str(flags.threads)},
        capture_output=True,
    )
    if result.returncode == 0:
        return None
    last = result.stderr.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("dellcli.errors.DellError: ")
    return last if result.returncode == 1 and last else f"its process ended with status {result.returncode}"
