"""Running a sweep on this machine. Each run has a process of its own, so that a crash harms no other."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

from dellcli.config import BenchFlags
from dellcli.runtime.worker import Call, run_apart

log = logging.getLogger(__name__)

Runner = Callable[[BenchFlags], None]
"""Does one run. It is sent to another process, so it must be a module's own function."""

Outcomes = Iterator[tuple[Path, str | None]]
"""Each run's folder as it ends, with its error if it failed."""


def in_processes(runner: Runner, runs: dict[Path, BenchFlags], jobs: int) -> Outcomes:
    """However the sweep ends, its runs end with it. They can be resumed."""
    calls = {}
    for folder, flags in runs.items():
        placed = flags.model_copy(update={"out": folder})
        calls[folder] = Call(runner, (placed,), quiet=True, env={"OMP_NUM_THREADS": str(flags.threads)})
    for folder, _, error in run_apart(calls, jobs, lambda folder: log.info("Started %s.", folder.name)):
        yield folder, error
