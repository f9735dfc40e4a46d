"""Keeping up with a console that does not wait."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

STEP_SECONDS = 1 / 15  # four frames of a console
SWITCH_INTERVAL = 0.0002  # seconds. Python's usual one lets a busy thread hold up each NumPy call of a step for 5 ms


@contextmanager
def promptly() -> Iterator[None]:
    """Spare a step the pauses of Python itself. Collecting garbage among all that torch has imported takes 0.1 s."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(usual)
