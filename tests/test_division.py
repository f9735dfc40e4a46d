"""Lessons whose rounds are played in the workers."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import psutil
import pytest
import torch
from conftest import training
from gymnasium.vector import VectorWrapper

from dellcli import DellError
from dellcli.envs.budget import StepBudget
from dellcli.envs.division import Division, divide
from dellcli.envs.play import watch_opening
from dellcli.interfaces import ignore
from dellcli.runtime.memory import peak_memory
from dellcli.runtime.worker import WorkerProcess
from dellcli.training.lesson import Teacher
from dellcli.training.new_agent import new_agent


def taught(game, threads, **flags):
    config = replace(training(**flags), threads=threads, learn_steps=1100, episode_steps=90)
    agent = new_agent(config, 0).agent
    return Teacher(config, game).teach(agent, watch_opening(game, 0), None, 0), agent.tensors()


@pytest.fixture
def divided_steps(monkeypatch):
    steps, send = [], Division.send
    monkeypatch.setattr(Division, "send", lambda self, count, order: steps.append(count) or send(self, count, order))
    return steps


@pytest.mark.parametrize(
    "flags",
    [
        {"settings": {"learner.envs": 5}},
        {"settings": {"learner.envs": 3, "learner.repeat": 2}, "screen": "camera", "method": "finetune"},
    ],
)
def test_a_lesson_in_the_workers_is_the_very_one_that_is_played_step_by_step(flags, divided_steps):
    stepwise, tensors = taught("Asterix", 1, **flags)
    assert not divided_steps and any(point.score for point in stepwise.curve)
    divided, divided_tensors = taught("Asterix", 2, **flags)
    assert len(divided_steps) > 2
    torch.testing.assert_close(divided_tensors, tensors, atol=0, rtol=0)
    facts = {"curve", "diagnostics", "learn_steps"}
    assert divided.model_dump(include=facts) == stepwise.model_dump(include=facts)


def test_an_encoder_that_needs_torch_learns_step_by_step_on_any_cores(divided_steps):
    result, _ = taught("Asterix", 2, encoder="resnet-vae", settings={"learner.envs": 5})
    assert result.learn_steps == 1100 and not divided_steps


class Still:
    def __init__(self, envs):
        self.envs = envs

    def play(self, step, steps, order):
        for _ in range(steps + order):
            step(np.zeros(len(self.envs), int))
        return self.envs


@pytest.fixture
def env():
    with closing(StepBudget("Pong", 3, 2)) as env:
        env.start(30, 0, ignore)
        yield env


def test_the_workers_steps_count_against_the_budget(env):
    with closing(divide(env, Still)) as division:
        division.send(6, 0)
        with pytest.raises(DellError, match="past its budget"):
            division.send(5, 0)
        assert division.receive() == [[0, 1], [2]] and env.steps == 18


def test_a_worker_cannot_take_more_steps_than_were_counted(env):
    with closing(divide(env, Still)) as division, pytest.raises(DellError):
        division.send(2, 1)
        division.receive()


def test_a_plugins_wrapper_is_not_passed_by(env):
    assert divide(VectorWrapper(env), Still) is None


def test_peak_memory_counts_a_worker():
    with closing(WorkerProcess(exec)) as worker, peak_memory() as peak:
        worker.send("import builtins; builtins.held = b'x' * 300_000_000")
        worker.recv()
        assert peak() > psutil.Process().memory_info().rss / 1e6 + 300
