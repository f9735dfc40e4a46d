"""torch's devices, threads and seeds."""

import ctypes
import os
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from dellcli.errors import DellError

OMP_PAUSE_SOFT = 1


def _release_threads() -> None:
    """GNU OpenMP would wait for ever, in a forked process, for threads that the fork did not copy.

    This ends them, and they start again when they are next needed. Other builds of OpenMP see to forks themselves.
    """
    if pause := getattr(ctypes.CDLL(None), "omp_pause_resource_all", None):
        pause(OMP_PAUSE_SOFT)


if sys.platform != "win32":
    os.register_at_fork(before=_release_threads)


def choose_device(device: str, *, heavy: bool) -> str:
    """`auto` takes a GPU only for heavy networks: for small ones the copying costs more than it saves."""
    if device == "cuda" and not torch.cuda.is_available():
        raise DellError("--device cuda was asked for, but torch finds no CUDA device.")
    if device == "auto":
        return "cuda" if heavy and torch.cuda.is_available() else "cpu"
    return device


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators of torch, NumPy and Python for a piece of work, and then put them back."""
    # Asking for a GPU's generator starts CUDA, which fails on an old driver even for a run on the processor.
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=gpus):
            torch.manual_seed(seed)
            random.seed(int(seed))
            np.random.seed(seed % 2**32)
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
