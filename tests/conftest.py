import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from catch import Catch, turns
from click.testing import CliRunner
from hypothesis import settings

import dellcli
from dellcli.cli.main import main
from dellcli.config import AgentFlags
from dellcli.envs import pool
from dellcli.envs.machine import Machine
from dellcli.training.config import configure_training
from dellcli.training.new_agent import new_agent

ROOT = Path(__file__).parents[1]
DELL = [sys.executable, "-m", "dellcli"]
# Two games whose episodes are short whatever the policy does.
SPEC = "games: [Assault, SpaceInvaders]\nsessions: [SpaceInvaders, Assault, SpaceInvaders]\n"
BUDGET = ["--preset", "smoke", "--learn-steps", "512", "--episodes", "1", "--threads", "1"]
TINY = [*BUDGET, "--set", "learner.envs=2"]

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


class Dell:
    """Runs the command in this process."""

    def run(self, *arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    def __call__(self, *arguments):
        result = self.run(*arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def refuses(self, *arguments):
        result = self.run(*arguments)
        assert result.exit_code == 2, result.output
        assert result.stdout == ""
        return result.stderr


def in_a_process(*arguments, **options):
    return subprocess.run([*DELL, *map(str, arguments)], capture_output=True, text=True, **options)


def training(**flags):
    return configure_training(AgentFlags(device="cpu", threads=1, **flags))


def untrained(**flags):
    return new_agent(training(**flags), 0)


def scores_of(report):
    return [each["scores"] for each in report["sessions"] + report["closing"]]


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ |= {"DELL_CACHE": str(tmp_path_factory.mktemp("cache")), "OMP_NUM_THREADS": "1"}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DELL_REGISTRY", "")  # --registry sets it for the whole process


@pytest.fixture(autouse=True)
def own_chance():
    """Or what a test draws would depend on which tests its worker ran before it."""
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)


@pytest.fixture
def loaded_machines(monkeypatch):
    """Each machine that this process loads during the test, which starts with none to reuse."""
    loaded = []

    def load(cartridge):
        loaded.append(Machine(cartridge))
        return loaded[-1]

    monkeypatch.setattr(pool.POOL, "idle", [])
    monkeypatch.setattr(pool, "Machine", load)
    return loaded


@pytest.fixture(scope="session")
def dell():
    return Dell()


@pytest.fixture(scope="session")
def spec(tmp_path_factory):
    path = tmp_path_factory.mktemp("spec") / "two.yaml"
    path.write_text(SPEC)
    return path


@pytest.fixture(scope="session")
def finished_run(dell, spec, own_cache, tmp_path_factory):
    """Read it, and change only copies."""
    folder = tmp_path_factory.mktemp("run") / "run"
    dell("bench", "--spec", spec, *TINY, "--out", folder)
    return folder


@pytest.fixture
def report(finished_run):
    return json.loads((finished_run / "report.json").read_text())


@pytest.fixture
def agent(finished_run, tmp_path):
    """A copy of an agent that knows SpaceInvaders as task 0 and Assault as task 1."""
    return shutil.copytree(finished_run / "agent", tmp_path / "agent")


@pytest.fixture(scope="session")
def catcher(tmp_path_factory):
    """It has learned one game in two sittings. Change only copies."""
    folder = tmp_path_factory.mktemp("catcher")
    untrained().save(folder)
    for steps in (3000, 3200):
        agent = dellcli.load_agent(folder, learn=True, learn_steps=6000)
        Catch(1).play(agent, steps)
        assert turns(agent) == [(0, "screen")] and agent.learning == (steps == 3000)
        agent.save()
    return folder
