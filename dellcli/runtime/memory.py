"""How much memory there is to use, and the most that this process and its workers hold while some work runs."""

import ctypes
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

from dellcli.runtime import cgroups
from dellcli.runtime.worker import living_workers

SECONDS_BETWEEN_LOOKS = 0.05


def usable_mb() -> float:
    """For other processes to share: what is free, or less if this one's container has a limit."""
    allowed = cgroups.memory_limit() - psutil.Process().memory_info().rss
    return min(psutil.virtual_memory().available, allowed) / 1e6


def release_freed_memory() -> None:
    """glibc keeps the small blocks that a replay has freed, and cannot use them for the next warm-up's large ones."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _resident_bytes() -> int:
    """A library that several of the processes share is counted in each."""
    total = psutil.Process().memory_info().rss
    for pid in living_workers():
        with suppress(psutil.NoSuchProcess):
            total += psutil.Process(pid).memory_info().rss
    return total


@contextmanager
def peak_memory() -> Iterator[Callable[[], float]]:
    """Yields a function that gives the peak so far, in MB. The system's own figure cannot be reset between lessons."""
    done = threading.Event()
    peak = 0

    def look() -> float:
        nonlocal peak
        peak = max(peak, _resident_bytes())
        return peak / 1e6

    def watch() -> None:
        while not done.wait(SECONDS_BETWEEN_LOOKS):
            look()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield look
    finally:
        done.set()
