"""A callable in a process of its own, which ends when this one does.

loky starts the process, on any system, without running the main script again and without a fork, which would inherit
threads and CUDA in a broken state. Calls go through a plain pipe, since a lesson makes hundreds of them a second.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeVar, cast

import psutil
from loky.backend.process import LokyProcess

from dellcli.errors import DellError

Key = TypeVar("Key")

SAFE_PATH = "PYTHONSAFEPATH"
SECONDS_BETWEEN_LOOKS = 0.2
STDOUT, STDERR = 1, 2

_owners: dict[int, int] = {}  # the process that started each worker, by their ids


def living_workers() -> list[int]:
    """The ids of the workers that this process has started and not closed."""
    return [worker for worker, owner in _owners.copy().items() if owner == os.getpid()]


class WorkerProcess:
    """`send` starts a call, and `recv` waits for its result."""

    def __init__(self, work: Callable[..., Any], *, quiet: bool = False, env: Mapping[str, str] | None = None) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        process = LokyProcess(target=_serve, args=(theirs, os.getpid(), quiet), env=env)
        with theirs, _safe_path():
            # `start` would refuse in a daemonic process, and would let a fork end its parent's workers as it exits.
            self._process = process._Popen(process)
        self._stop = Finalize(self, _kill, (self._process,), exitpriority=0)  # at exit too, but not at a fork's
        _owners[self._process.pid] = os.getpid()
        self._connection.send(work)

    def fileno(self) -> int:
        return self._connection.fileno()

    def send(self, *arguments: Any) -> None:
        with suppress(ConnectionError):  # `recv` says how it ended
            self._connection.send(arguments)

    def recv(self) -> Any:
        try:
            result, error = self._connection.recv()
        except (EOFError, ConnectionError):
            status = self._process.wait()
            raise DellError(
                f"A worker's process ended with status {status}: it was killed, ran out of memory or crashed. "
                "Repeat the command to go on from what was last saved."
            ) from None
        if error is not None:
            raise DellError(error)
        return result

    def close(self) -> None:
        self._stop()
        self._connection.close()


@contextmanager
def _safe_path() -> Iterator[None]:
    """Keep a Python that starts now from importing a file of the working folder in place of a library's module."""
    before = os.environ.get(SAFE_PATH, "")  # empty counts as unset
    os.environ[SAFE_PATH] = "1"
    try:
        yield
    finally:
        os.environ[SAFE_PATH] = before


def _kill(process: Any) -> None:
    del _owners[process.pid]
    with suppress(psutil.NoSuchProcess):
        if process.poll() is None:
            psutil.Process(process.pid).kill()
    process.wait()


class Call(NamedTuple):
    work: Callable[..., Any]  # a module's own function, since it is pickled
    arguments: tuple
    quiet: bool = False
    env: Mapping[str, str] | None = None


def run_apart(
    calls: Mapping[Key, Call], jobs: int, on_start: Callable[[Key], None] = lambda key: None
) -> Iterator[tuple[Key, Any, str | None]]:
    """Each call's key, result and error, as it ends. Each has a process, so that a crash harms no other."""
    waiting = list(calls)
    running: dict[Any, Key] = {}
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                key = waiting.pop(0)
                worker = WorkerProcess(calls[key].work, quiet=calls[key].quiet, env=calls[key].env)
                running[worker] = key
                worker.send(*calls[key].arguments)
                on_start(key)
            for ready in wait(list(running)):
                outcome = _last_outcome(cast(WorkerProcess, ready))
                yield running.pop(ready), *outcome
    finally:
        for worker in running:
            worker.close()


def _last_outcome(worker: WorkerProcess) -> tuple[Any, str | None]:
    with closing(worker):
        try:
            return worker.recv(), None
        except DellError as error:
            return None, str(error)


def _serve(connection: Connection, parent: int, quiet: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which closes its workers
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    sys.stdout = _silenced(STDOUT)
    if quiet:
        sys.stderr = _silenced(STDERR)
    # The work may start processes of its own, which must behave as they would outside a worker.
    multiprocessing.set_start_method(None, force=True)
    os.environ[SAFE_PATH] = ""
    with suppress(EOFError, ConnectionError), connection:
        work = connection.recv()
        while True:
            connection.send(_attempt(work, connection.recv()))


def _silenced(descriptor: int) -> TextIO:
    """A stream to take the old one's place, which on Windows fails once its descriptor is no console's."""
    nowhere = Path(os.devnull).open("w", encoding="utf-8", errors="ignore")  # noqa: SIM115 (never closed)
    os.dup2(nowhere.fileno(), descriptor)
    return nowhere


def _attempt(work: Callable[..., Any], arguments: tuple) -> tuple[Any, str | None]:
    try:
        return work(*arguments), None
    except DellError as error:
        return None, str(error)
    except Exception as error:
        return None, f"{type(error).__name__}: {error}"


def _end_with(parent: int) -> None:
    """End this process when its parent has ended. One that is killed cannot close its workers."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(SECONDS_BETWEEN_LOOKS)
    os._exit(1)
