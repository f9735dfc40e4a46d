"""A worker for each core. ale-py holds Python's lock while it plays, so each core needs a process."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from multiprocessing.connection import wait
from typing import Any, TypeVar

from dellcli.envs.pool import POOL
from dellcli.runtime.worker import SECONDS_BETWEEN_LOOKS, WorkerProcess

Result = TypeVar("Result")


def _obey(order: str | Callable[[], Any], *arguments: Any) -> Any:
    """Call the method of this process's pool that `order` names, or do the job that it is."""
    return getattr(POOL, order)(*arguments) if isinstance(order, str) else order()


class Worker:
    """Takes orders in this process. `send` gives one, and returns the ticket for which `recv` gives its result."""

    broken = False

    def __init__(self) -> None:
        self.load = 0  # machines that are lent
        self._lock = threading.Lock()  # or two threads could be lent one machine

    def send(self, *order: Any) -> Any:
        with self._lock:
            return _obey(*order)

    def recv(self, ticket: Any) -> Any:
        return ticket

    def __reduce__(self) -> str:
        """In another process, `LOCAL` is that process's own."""
        return "LOCAL"


class RemoteWorker(Worker):
    """Takes orders in another process, which environments share. It lasts as long as this one, as do its machines."""

    def __init__(self) -> None:
        super().__init__()
        self._process = WorkerProcess(_obey, env={"OMP_NUM_THREADS": "1"})
        self._sent = count()
        self._received = count()
        self._results: dict[int, Any] = {}

    def fileno(self) -> int:
        return self._process.fileno()

    def holds(self, ticket: int) -> bool:
        return ticket in self._results

    def send(self, *order: Any) -> int:
        with self._lock:
            self._process.send(*order)
            return next(self._sent)

    def recv(self, ticket: int) -> Any:
        with self._lock:
            try:
                while ticket not in self._results:
                    self._results[next(self._received)] = self._process.recv()
            except BaseException:  # after Ctrl-C, half of a message may be left in the pipe
                self.broken = True
                self._process.close()
                raise
            return self._results.pop(ticket)


LOCAL = Worker()
_remote: dict[int, list[Worker]] = defaultdict(list)  # by owner, or a forked process would talk to its parent's


def workers(cores: int) -> list[Worker]:
    """One for each core, the least busy first. With several, this process is left free for the agent."""
    if cores == 1:
        return [LOCAL]
    ours = _remote[os.getpid()]
    ours[:] = [worker for worker in ours if not worker.broken]
    ours.extend(RemoteWorker() for _ in range(cores - len(ours)))
    return sorted(ours[:cores], key=lambda worker: worker.load)


def run_jobs(jobs: Sequence[Callable[[], Result]], cores: int) -> list[Result]:
    """The jobs' results, in their order. Each core takes the next job as it comes free."""
    if cores == 1:
        return [job() for job in jobs]
    free: list[Any] = workers(cores)
    waiting = list(enumerate(jobs))
    running: dict[Any, tuple[int, int]] = {}  # for each worker, its job's number and ticket
    results: dict[int, Result] = {}
    while waiting or running:
        while waiting and free:
            number, job = waiting.pop(0)
            worker = free.pop()
            running[worker] = number, worker.send(job)
        free = _finished(running)
        for worker in free:
            number, ticket = running.pop(worker)
            results[number] = worker.recv(ticket)
    return [results[number] for number in range(len(jobs))]


def _finished(running: dict[Any, tuple[int, int]]) -> list[Any]:
    """The workers whose jobs are done. Another thread may have read a result from a pipe, on the way to its own."""
    read = [worker for worker, (_, ticket) in running.items() if worker.holds(ticket)]
    return read or wait(list(running), SECONDS_BETWEEN_LOOKS)
