"""The most memory that this process holds while some work runs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil

SECONDS_BETWEEN_LOOKS = 0.05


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
