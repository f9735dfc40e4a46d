"""torch's devices, threads and seeds."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dellcli.errors import DellError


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
    """Seed torch's global generator for a piece of work, and leave the caller's as it was."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield
