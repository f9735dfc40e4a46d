"""Worker processes, as users' scripts meet them, and imitations of Windows. No script has a `__main__` guard."""

import multiprocessing
import os
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from conftest import ROOT

from dellcli import DellError
from dellcli.runtime.shell import command_line
from dellcli.runtime.worker import Call, WorkerProcess, run_apart
from dellcli.storage import files, store

BUSY_WORKERS = """
import sys
from dellcli.runtime.worker import WorkerProcess

workers = [WorkerProcess(eval) for _ in range(2)]
for worker in workers:
    worker.send("__import__('os').getpid()")
    print(worker.recv(), flush=True)
    worker.send("__import__('time').sleep(600)")
sys.stdin.read()
"""
A_FORK_THAT_EXITS = """
import os, sys
from dellcli.runtime.worker import WorkerProcess

worker = WorkerProcess(abs)
if not os.fork():
    sys.exit()
os.wait()
worker.send(-7)
print(worker.recv())
"""
CONSOLE_STREAMS = """
import io, sys

class Console(io.TextIOBase):
    def write(self, text):
        raise OSError("The handle is invalid")

sys.stdout = sys.stderr = sys.__stdout__ = Console()
"""
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")


def has_ended(process):
    """A container may have nothing that collects an orphan's exit status."""
    for _ in range(600):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
        except psutil.NoSuchProcess:
            return True
    return False


@pytest.mark.parametrize("killed", [True, False])
def test_a_parent_that_is_killed_or_ends_leaves_no_children(killed):
    Path("script.py").write_text(BUSY_WORKERS)
    with subprocess.Popen([sys.executable, "script.py"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        workers = {int(parent.stdout.readline()) for _ in range(2)}
        children = psutil.Process(parent.pid).children(recursive=True)
        if killed:
            parent.kill()
        else:
            parent.stdin.close()
        assert len(workers & {child.pid for child in children}) == 2
        assert all(map(has_ended, children))


@needs_fork
def test_a_fork_that_exits_leaves_its_parents_worker_alone():
    result = subprocess.run([sys.executable, "-c", A_FORK_THAT_EXITS], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("7\n", "")


@needs_fork
def test_no_file_in_the_working_folder_is_taken_for_a_librarys_module():
    Path("signal.py").write_text("open('imported', 'w')")
    result = subprocess.run([sys.executable, "-P", "-c", A_FORK_THAT_EXITS], capture_output=True, text=True)
    assert result.stdout == "7\n" and not Path("imported").exists()


def test_a_workers_own_processes_start_in_the_usual_way():
    with closing(WorkerProcess(eval)) as worker:
        worker.send("__import__('multiprocessing').get_start_method(), __import__('os').environ['PYTHONSAFEPATH']")
        assert worker.recv() == (multiprocessing.get_all_start_methods()[0], "")


def test_a_crash_or_an_error_harms_no_other_call_and_nothing_is_printed(capfd):
    calls = {
        "crash": Call(os._exit, (3,)),
        "error": Call(int, ("x",)),
        "print": Call(os.write, (1, b"out")),
        "quiet": Call(os.write, (2, b"error"), quiet=True),
        "variable": Call(os.getenv, ("GIVEN",), env={"GIVEN": "yes"}),
    }
    outcomes = {key: (result, error) for key, result, error in run_apart(calls, 2)}
    assert outcomes.pop("crash")[1].startswith("A worker's process ended with status 3: ")
    assert outcomes == {
        "error": (None, "ValueError: invalid literal for int() with base 10: 'x'"),
        "print": (3, None),
        "quiet": (5, None),
        "variable": ("yes", None),
    }
    assert capfd.readouterr() == ("", "")


PROBED_IN_A_LESSON = """
import numpy as np, dellcli, sys
from dellcli.envs.play import play
from dellcli.envs.vector import GameEnv

lesson = GameEnv("Assault", 2, threads=2)
lesson.reset(seed=0)
play("SpaceInvaders", dellcli.load_player(sys.argv[1], "SpaceInvaders"), 2, 0, 2, max_frames=40, full_screen=True)
lesson.step(np.zeros(2, int))
"""


def test_a_workers_own_episodes_leave_the_machines_that_it_has_lent_alone():
    """In a new process, where the parent and its workers number their environments alike."""
    subprocess.run([sys.executable, "-c", PROBED_IN_A_LESSON, ROOT / "tests/formats/v3/agent"], check=True)


def test_a_worker_can_print_where_a_console_cannot_be_redirected(tmp_path):
    Path("sitecustomize.py").write_text(CONSOLE_STREAMS)
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    with closing(WorkerProcess(eval, quiet=True, env=env)) as worker:
        worker.send("print('ε'), print('ε', file=__import__('sys').stderr), str(__import__('sys').__stdout__)")
        assert "Console" in worker.recv()[2]


@pytest.mark.parametrize(("system", "line"), [("linux", r"dell 'C:\my run'"), ("win32", r'dell "C:\my run"')])
def test_a_command_is_quoted_for_the_systems_shell(system, line, monkeypatch):
    monkeypatch.setattr("dellcli.runtime.shell.sys", SimpleNamespace(platform=system))
    assert command_line("dell", r"C:\my run") == line


def refuse(monkeypatch, method, times):
    """As Windows does while another process has the file open."""
    real, refusals = getattr(Path, method), iter(range(times))

    def refusing(*arguments, **named):
        if next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        return real(*arguments, **named)

    monkeypatch.setattr(Path, method, refusing)


def test_a_write_waits_for_a_file_that_is_open_elsewhere(monkeypatch):
    monkeypatch.setattr(files, "REPLACE_RETRIES", 2)
    refuse(monkeypatch, "replace", 2)
    files.write_bytes(Path("file"), b"first")
    refuse(monkeypatch, "replace", 3)
    with pytest.raises(DellError, match="Access is denied"):
        files.write_bytes(Path("file"), b"second")
    assert [*Path().iterdir()] == [Path("file")] and Path("file").read_bytes() == b"first"


def test_old_tensors_that_are_open_elsewhere_are_left_for_the_next_save(monkeypatch):
    def save(value):
        store.save(Path("folder"), "agent", {}, {"group": {"tensor": torch.tensor(value)}}, None)
        assert store.load(Path("folder"), "agent")[1]["group"]["tensor"] == value
        return len(list(Path("folder").glob(store.STORED)))

    assert save(1) == 1
    with monkeypatch.context() as patch:
        refuse(patch, "unlink", 99)
        assert save(2) == 2
    assert save(3) == 1
