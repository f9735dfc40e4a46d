"""The way to a rack on each core. ale-py holds Python's lock while it plays, so each core needs a process."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from itertools import count
from multiprocessing.connection import wait
from typing import Any, TypeVar

from dellcli.envs.rack import Rack
from dellcli.runtime.worker import SECONDS_BETWEEN_LOOKS, Worker

Result = TypeVar("Result")


class Lane:
    """The rack of this process. `send` gives an order, and returns the ticket for which `recv` gives its result."""

    broken = False

    def __init__(self) -> None:
        self.load = 0  # machines that are lent
        self._rack = Rack()
        self._lock = threading.Lock()  # or two threads could be lent one machine

    def send(self, *order: Any) -> Any:
        with self._lock:
            return self._rack(*order)

    def recv(self, ticket: Any) -> Any:
        return ticket


class WorkerLane(Lane):
    """A rack in another process, which environments share. It lasts as long as this one, and so do its machines."""

    def __init__(self) -> None:
        super().__init__()
        self._worker = Worker(self._rack, env={"OMP_NUM_THREADS": "1"})
        self._sent = count()
        self._received = count()
        self._results: dict[int, Any] = {}

    def fileno(self) -> int:
        return self._worker.fileno()

    def holds(self, ticket: int) -> bool:
        return ticket in self._results

    def send(self, *order: Any) -> int:
        with self._lock:
            self._worker.send(*order)
            return next(self._sent)

    def recv(self, ticket: int) -> Any:
        with self._lock:
            try:
                while ticket not in self._results:
                    self._results[next(self._received)] = self._worker.recv()
            except BaseException:  # after Ctrl-C, half of a message may be left in the pipe
                self.broken = True
                self._worker.close()
                raise
            return self._results.pop(ticket)


_own = Lane()
_workers: list[Lane] = []
if sys.platform != "win32":  # a forked process would talk to its parent's workers
    os.register_at_fork(after_in_child=_workers.clear)


def lanes(cores: int) -> list[Lane]:
    """One for each core, the least busy first. With several, this process is left free for the agent."""
    if cores == 1 or sys.platform == "win32":  # a worker's pipe is POSIX's
        return [_own]
    _workers[:] = [lane for lane in _workers if not lane.broken]
    _workers.extend(WorkerLane() for _ in range(cores - len(_workers)))
    return sorted(_workers[:cores], key=lambda lane: lane.load)


def share_out(jobs: Sequence[Callable[[], Result]], cores: int) -> list[Result]:
    """The jobs' results, in their order. Each core takes the next job as it comes free."""
    free: list[Any] = lanes(cores)
    if free == [_own]:
        return [job() for job in jobs]
    waiting = list(enumerate(jobs))
    running: dict[Any, tuple[int, int]] = {}  # for each lane, its job's number and ticket
    results: dict[int, Result] = {}
    while waiting or running:
        while waiting and free:
            number, job = waiting.pop(0)
            lane = free.pop()
            running[lane] = number, lane.send("do", job)
        free = _finished(running)
        for lane in free:
            number, ticket = running.pop(lane)
            results[number] = lane.recv(ticket)
    return [results[number] for number in range(len(jobs))]


def _finished(running: dict[Any, tuple[int, int]]) -> list[Any]:
    """Another thread may have read a result from a lane's pipe, on the way to its own."""
    read = [lane for lane, (_, ticket) in running.items() if lane.holds(ticket)]
    return read or wait(list(running), SECONDS_BETWEEN_LOOKS)
