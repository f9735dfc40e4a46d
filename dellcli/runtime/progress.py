"""Progress on stderr: a bar with time left on a terminal, an occasional line elsewhere."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

log = logging.getLogger(__name__)
console = Console(stderr=True)

SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress_bar(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields a function that adds to the work done. Silent unless the `dellcli` logger shows INFO."""
    drawn = console.is_terminal and log.isEnabledFor(logging.INFO)
    bar = Progress(console=console, transient=True, disable=not drawn, speed_estimate_period=600)
    task = bar.add_task(title, total=total)
    started = said = time.monotonic()

    def advance(amount: float) -> None:
        nonlocal said
        bar.advance(task, amount)
        share, now = bar.tasks[0].percentage / 100, time.monotonic()
        if not drawn and now - said > SECONDS_BETWEEN_LINES and 0 < share < 1:
            said = now
            log.info("%s: %.0f%%, about %.1f min left", title, 100 * share, (now - started) * (1 / share - 1) / 60)

    if drawn:
        with bar:
            yield advance
    else:
        yield advance
