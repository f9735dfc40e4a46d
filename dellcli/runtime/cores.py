"""How many cores to use. Apart from `compute`, so that work without torch need not import it."""

import math

import loky

from dellcli.runtime import cgroups

MAX_DEFAULT_THREADS = 8


def usable_cores() -> int:
    """Those that this process may run on, or fewer if its container has a quota."""
    # loky reads only the topmost control group, and so misses the quota of a job or a user's slice.
    return math.ceil(min(loky.cpu_count(), cgroups.core_quota()))


def choose_threads(threads: int | None) -> int:
    return threads or min(usable_cores(), MAX_DEFAULT_THREADS)
