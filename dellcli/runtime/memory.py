"""How much memory there is to use, and the most that this process holds while some work runs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil

from dellcli.runtime import cgroups

SECONDS_BETWEEN_LOOKS = 0.05


def usable_mb() -> float:
    """For other processes to share: what is free, or less if this one's container has a limit."""
    allowed = cgroups.memory_limit() - psutil.Process().memory_info().rss
    return min(psutil.virtual_memory().available, allowed) / 1e6


@contextmanager
def peak_memory() -> Iterator[Callable[[], float]]:
    """Yields a function that gives the peak so far, in MB. The system's own figure cannot be reset between lessons."""
    process, done, peak = psutil.Process(), threading.Event(), 0

    def look() -> float:
        nonlocal peak
        peak = max(peak, process.memory_info().rss)
        return peak / 1e6

    def watch() -> None:
        while not done.wait(SECONDS_BETWEEN_LOOKS):
            look()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield look
    finally:
        done.set()
