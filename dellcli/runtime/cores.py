"""How many cores to use. Apart from `compute`, so that work without torch need not import it."""

import math
import os

from dellcli.runtime import cgroups

MAX_DEFAULT_THREADS = 8


def usable_cores() -> int:
    """Those that this process may run on, or fewer if its container has a quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, cgroups.core_quota()))


def choose_threads(threads: int | None) -> int:
    return threads or min(usable_cores(), MAX_DEFAULT_THREADS)
