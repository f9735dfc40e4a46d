"""A callable in a process of its own, which ends when this one does.

`multiprocessing` carries the messages, but cannot start the process. Its spawn runs the main script again, which needs
a guard. Its fork inherits threads and CUDA in a broken state. And it allows a daemonic worker no children.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple, TypeVar, cast

from dellcli.errors import DellError

Key = TypeVar("Key")

SERVE = "from dellcli.runtime.worker import serve; serve({descriptor}, {parent})"
SECONDS_BETWEEN_LOOKS = 0.2


class Worker:
    """`send` starts a call, and `recv` waits for its result."""

    def __init__(self, work: Callable[..., Any], *, quiet: bool = False, env: Mapping[str, str] | None = None) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", SERVE.format(descriptor=theirs.fileno(), parent=os.getpid())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL if quiet else None,
                env=os.environ | dict(env or {}),
            )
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
            raise DellError(f"A worker's process ended with status {self._process.wait()}.") from None
        if error is not None:
            raise DellError(error)
        return result

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()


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
                worker = Worker(calls[key].work, quiet=calls[key].quiet, env=calls[key].env)
                running[worker] = key
                worker.send(*calls[key].arguments)
                on_start(key)
            for ready in wait(list(running)):
                outcome = _last_outcome(cast(Worker, ready))
                yield running.pop(ready), *outcome
    finally:
        for worker in running:
            worker.close()


def _last_outcome(worker: Worker) -> tuple[Any, str | None]:
    with closing(worker):
        try:
            return worker.recv(), None
        except DellError as error:
            return None, str(error)


def serve(descriptor: int, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which closes its workers
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    with suppress(EOFError, ConnectionError), Connection(descriptor) as connection:
        os.set_inheritable(descriptor, False)
        work = connection.recv()
        while True:
            connection.send(_attempt(work, connection.recv()))


def _attempt(work: Callable[..., Any], arguments: tuple) -> tuple[Any, str | None]:
    try:
        return work(*arguments), None
    except DellError as error:
        return None, str(error)
    except Exception as error:
        return None, f"{type(error).__name__}: {error}"


def _end_with(parent: int) -> None:
    """A parent that is killed cannot close its workers."""
    while os.getppid() == parent:
        time.sleep(SECONDS_BETWEEN_LOOKS)
    os._exit(1)
