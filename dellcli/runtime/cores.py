"""How many cores to use. Apart from `compute`, so that work without torch need not import it."""

import os

MAX_DEFAULT_THREADS = 8


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def choose_threads(threads: int | None) -> int:
    return threads or min(usable_cores(), MAX_DEFAULT_THREADS)
