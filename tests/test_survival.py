"""Kills, Ctrl-C, full disks and rival processes."""

import multiprocessing
import resource
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from conftest import DELL, TINY, in_a_process, scores_of

from dellcli.agent.saved import SavedAgent
from dellcli.config import SweepFlags
from dellcli.envs.play import watch
from dellcli.experiments.sweep import local_jobs
from dellcli.runtime import cgroups, compute
from dellcli.storage import files

# Forks once for each point at which a save touches the disk, and kills the child there.
KILL_AT_EVERY_POINT = """
import itertools, os, shutil, signal, sys
from pathlib import Path
from dellcli.agent.saved import SavedAgent

saved = SavedAgent.load(Path("agent"))
saved.manifest.lessons = 99
for task in range(2):
    saved.groups[f"policy-{task}"]["bias"] += 1
for point in itertools.count():
    folder = shutil.copytree("agent", f"killed-{point}")
    if not os.fork():
        events = itertools.count()
        def kill(frame, event, function):
            if event == "c_call" and function.__name__ in ("open", "write", "flush", "fsync", "replace", "unlink"):
                if next(events) == point:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.setprofile(kill)
        saved.save(Path(folder))
        os._exit(0)
    if os.wait()[1] == 0:
        break
"""


def start(*arguments):
    return subprocess.Popen(
        [*DELL, *map(str, arguments)],
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job would ignore Ctrl-C
    )


def wait_for(process, words):
    assert any(words in line for line in process.stderr), f"the process ended without saying {words}"


def state(folder):
    saved = SavedAgent.load(folder)
    return saved.manifest.lessons, *(float(policy["bias"].sum()) for policy in saved.agent.policies)


def test_a_save_killed_at_any_point_leaves_the_old_agent_or_the_new(agent):
    subprocess.run([sys.executable, "-c", KILL_AT_EVERY_POINT], check=True)
    states = [state(folder) for folder in Path().glob("killed-*")]
    for folder in Path().glob("killed-*"):
        with files.locked(folder):
            assert not list(folder.glob(".*partial"))
    assert len(states) > 15 and len(set(states)) == 2 and state(agent) in states


def test_a_run_killed_again_and_again_ends_with_the_scores_of_an_unbroken_one(dell, spec, report):
    command = ["bench", "--spec", spec, *TINY, "--out", "run"]
    with start(*command) as process:
        wait_for(process, "Session 1/3")
        process.send_signal(signal.SIGSTOP)
        assert "in use by another DeLL process" in dell.refuses(*command)
        process.kill()
    assert "unfinished benchmark run" in dell.refuses("agent", "learn", "run", "Qbert", *TINY)
    command[command.index("--threads") + 1] = 2  # from here on, it has another number of cores
    with start(*command) as process:
        wait_for(process, "Session 2/3")
        process.send_signal(signal.SIGINT)
        wait_for(process, "repeat the same command")
    assert process.returncode == 130
    with start(*command) as process:
        wait_for(process, "Session 3/3")
        process.kill()
    assert scores_of(dell.json(*command)) == scores_of(report)


def test_a_killed_worker_ends_the_run_with_its_cause_and_the_run_resumes(dell, spec, report):
    command = ["bench", "--spec", spec, *TINY, "--out", "run"]
    command[command.index("--threads") + 1] = 2
    with start(*command) as process:
        wait_for(process, "Session 1/3")
        max(psutil.Process(process.pid).children(), key=lambda child: child.memory_info().rss).kill()
        wait_for(process, "A worker's process ended with status -9")
    assert process.returncode == 2
    assert scores_of(dell.json(*command)) == scores_of(report)


def test_a_full_disk_leaves_the_agent_as_it_was(agent):
    before = state(agent)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    result = in_a_process("agent", "learn", agent, "Qbert", *TINY, preexec_fn=limit)
    assert result.returncode == 2 and "Cannot write" in result.stderr and "Traceback" not in result.stderr
    assert state(agent) == before and not list(agent.glob(".*partial"))


def test_a_second_writer_is_refused(dell, agent):
    with files.locked(agent):
        assert "in use" in dell.refuses("agent", "learn", agent, "Qbert", *TINY)


@pytest.mark.slow
def test_finished_parts_of_a_longer_job_are_not_repeated(dell):
    command = ["calibrate", "Breakout", "Kaboom", "--min-only", "--threads", 1, "--out", "job"]
    with start(*command) as process:
        wait_for(process, "Calibrating Kaboom")
        process.kill()
    result = dell.run(*command)
    assert (
        result.exit_code == 0 and "Calibrating Kaboom" in result.stderr and "Calibrating Breakout" not in result.stderr
    )


def test_stopping_a_sweep_stops_its_runs():
    with start("sweep", "--seeds", "0,1", "--jobs", 2, "--method", "ego") as process:
        wait_for(process, "Started ego-5x10-seed1")
        children = psutil.Process(process.pid).children()
        runs = [child for child in children if "--process-name" in child.cmdline()]  # the rest are loky's own
        process.terminate()
    assert process.returncode == 143 and len(runs) == 2 and not psutil.wait_procs(children, timeout=20)[1]


def test_a_forked_daemonic_worker_plays_and_computes_as_its_parent_did():
    """The parent leaves an idle emulator and a pool of torch's threads behind, and the variant needs a process."""

    def work():
        with compute.torch_threads(2):
            total = float(torch.ones(2**20).exp().sum())
        return total, [watch(game, 20, 0, envs=2, threads=2).tobytes() for game in ("Pong", "Freeway-m1")]

    expected = work()
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(work() != expected), daemon=True)
    child.start()
    child.join(60)
    status = child.exitcode
    child.kill()
    assert status == 0


@pytest.mark.parametrize(
    ("membership", "limits", "jobs"),
    [
        ("0::/", {"cpu.max": "200000 100000", "memory.max": "max"}, 2),
        ("0::/pod/box", {"pod/cpu.max": "250000 100000", "pod/box/cpu.max": "max 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "11000000000"}, 5),
        ("4:cpu,cpuacct:/a", {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 1),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        ("5:memory:/job", {"memory/job/memory.limit_in_bytes": "1000000000"}, 1),
    ],
)
def test_a_sweep_starts_as_many_runs_as_its_container_holds(membership, limits, jobs, monkeypatch):
    for name, text in {"membership": membership, **limits}.items():
        files.write_bytes(Path(name), f"{text}\n".encode())
    monkeypatch.setattr(cgroups, "MOUNT", Path())
    monkeypatch.setattr(cgroups, "MEMBERSHIP", Path("membership"))
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**12))
    monkeypatch.setattr("psutil.Process.memory_info", lambda process: SimpleNamespace(rss=5 * 10**8))
    assert local_jobs(SweepFlags(), {}) == jobs
