"""Running a sweep on this machine. Each run has a process of its own, so that a crash harms no other."""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from dellcli.config import BenchFlags

log = logging.getLogger(__name__)

Runner = Callable[[BenchFlags], None]
"""Does one run. It is sent to another process, so it must be a module's own function."""

Outcomes = Iterator[tuple[Path, str | None]]
"""Each run's folder as it ends, with its error if it failed."""

CHILD = "import pickle, sys; runner, flags = pickle.load(sys.stdin.buffer); runner(flags)"


def in_processes(runner: Runner, runs: dict[Path, BenchFlags], jobs: int) -> Outcomes:
    """However the sweep ends, its runs end with it. They can be resumed."""
    waiting = list(runs)
    running: dict[Future[tuple[bytes, bytes]], tuple[Path, subprocess.Popen[bytes]]] = {}
    with ThreadPoolExecutor(jobs) as pool:
        try:
            while waiting or running:
                while waiting and len(running) < jobs:
                    folder = waiting.pop(0)
                    process = subprocess.Popen(
                        [sys.executable, "-P", "-c", CHILD],
                        stdin=subprocess.PIPE,
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.PIPE,
                        env=os.environ | {"OMP_NUM_THREADS": str(runs[folder].threads)},
                    )
                    order = pickle.dumps((runner, runs[folder].model_copy(update={"out": folder})))
                    running[pool.submit(process.communicate, order)] = folder, process
                    log.info("Started %s.", folder.name)
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    folder, process = running.pop(future)
                    yield folder, _error(process.returncode, future.result()[1])
        finally:
            for _, process in running.values():
                process.kill()


def _error(status: int, stderr: bytes) -> str | None:
    if status == 0:
        return None
    last = stderr.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("dellcli.errors.DellError: ")
    return last if status == 1 and last else f"its process ended with status {status}"
