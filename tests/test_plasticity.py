"""What a lesson records of its network's health, and the lessons from nothing that it is held against."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from blocks import new, teach
from conftest import training
from torch import nn

from dellcli.benchmark import baseline
from dellcli.benchmark.config import configure_run
from dellcli.benchmark.run import run_benchmark
from dellcli.config import BenchFlags
from dellcli.registry.catalogue import _catalogue
from dellcli.rl import Minibatch, Network, Plasticity, QLearning, QNetwork, ReplayOptions
from dellcli.training.lesson import Teacher
from dellcli.training.new_agent import new_agent

FIGURES = {"dormant_share", "feature_rank", "weight_norm", "gradient_norm"}


class Touchy(Network):
    """It declares no layers, and any further pass in training would move its statistics and the random stream."""

    def build(self):
        self.body = nn.Sequential(nn.Linear(self.inputs, 16), nn.BatchNorm1d(16), nn.Dropout(0.1))
        self.head = nn.Linear(16, 18)

    def action_values(self, codes):
        return self.head(self.body(self.standardised(codes)).relu())[:, None]


@pytest.mark.parametrize("network", [QNetwork, Touchy])
def test_each_tenth_is_measured_and_nothing_that_is_learned_changes(network, monkeypatch):
    watched, unwatched = (new("", network=network, learning={"replay_ratio": 2}) for _ in range(2))
    watched.strategies["watch"] = Plasticity()
    notes = teach(watched, 0, 2048)
    assert len(notes) > 5 and all(note.keys() >= FIGURES for note in notes)
    monkeypatch.setattr(Plasticity, "after_step", lambda self, algorithm: None)
    teach(unwatched, 0, 2048)
    torch.testing.assert_close(watched.tensors(), unwatched.tensors(), atol=0, rtol=0)


def test_the_figures_of_a_network_whose_answers_are_known():
    class Known(Network):
        def build(self):
            self.weight = nn.Parameter(torch.tensor([[1.0, 0, 2, -2], [0, 1, 0, 0]]))  # one unit twice, and one dead
            self.frozen = nn.Parameter(torch.ones(18), requires_grad=False)

        def action_values(self, codes):
            return (codes.tanh().sign() @ self.weight).relu().sum(1)[:, None, None] * self.frozen

    algorithm = QLearning(Known(2, 0, torch.zeros(18)), ReplayOptions(), {}, 0)
    algorithm.minibatch = Minibatch(torch.tensor([[1.0, 0], [0, 1], [1, 1]]), None, None, None)
    algorithm.network.weight.grad = torch.full((2, 4), 2.0)
    Plasticity().after_step(algorithm)
    assert algorithm.take_log() == pytest.approx(
        {"dormant_share": 0.25, "feature_rank": 2, "weight_norm": 10**0.5, "gradient_norm": 32**0.5}
    )


def test_methods_that_share_a_learner_share_their_lessons_from_nothing(dell, monkeypatch):
    dell("plugins", "new", "tiny", "--kind", "environment")
    source = Path("tiny/src/dell_tiny/environment.py").read_text()
    world = source.replace('return [Game(name="tiny-Catch"', 'return [Game(name="Other"), Game(name="Catch"')
    Path("two_catches.py").write_text(world)
    os.utime("two_catches.py", (0, 0))
    Path("two.toml").write_text('environments.two = "two_catches:TinyEnvironment"')
    games = [{"name": name, "type": "paddle"} for name in ("Other", "Catch")]
    Path("two.yaml").write_text(json.dumps({"games": games, "sessions": ["Other", "Catch"]}))
    lessons = []
    teach = Teacher.teach
    monkeypatch.setattr(Teacher, "teach", lambda *arguments: lessons.append(1) or teach(*arguments))

    monkeypatch.setenv("DELL_REGISTRY", str(Path("two.toml").resolve()))

    def run(method):
        lessons.clear()
        budget = {"preset": "smoke", "learn_steps": 256, "episodes": 2, "threads": 1}
        flags = BenchFlags(method=method, spec="two.yaml", switch="first", baseline=True, **budget)
        return run_benchmark(configure_run(flags), lambda report: None).model_dump()

    progressive = run("progressive")
    assert len(lessons) == 3
    ours = run("sprite")
    assert len(lessons) == 2
    # The default method learns each game from nothing anyway.
    lesson = ours["sessions"][1]
    assert progressive["sessions"][1]["baseline"] == {key: lesson[key] for key in ("curve", "scores", "checkpoints")}
    assert lesson["baseline"] == progressive["sessions"][1]["baseline"]
    assert progressive["metrics"]["MG"] > ours["metrics"]["MG"] > 0


@pytest.fixture
def ask(monkeypatch, tmp_path):
    """Asks for a lesson from nothing. Its one score counts the lessons that were really given."""
    monkeypatch.setenv("DELL_CACHE", str(tmp_path / "cache"))
    given = []

    def give_lesson(*_):
        given.append(1)
        time.sleep(0.05)
        return SimpleNamespace(curve=[], scores=[len(given)], checkpoints=[])

    def ask(game="Pong", seed=0, score_seed=0, hints=(), saved=None, checkpoints=0, **flags):
        config = training(**{"method": "ewc"} | flags)
        teacher = Teacher(config, game, dict(hints), checkpoints=checkpoints)
        found = baseline.from_nothing(teacher, saved or new_agent(config, 0), np.zeros(1), seed, score_seed)
        return found.baseline.scores[0]

    monkeypatch.setattr(Teacher, "give_lesson", give_lesson)
    return ask


def test_a_lesson_from_nothing_is_given_again_if_anything_that_it_depends_on_differs(ask):
    assert ask() == ask(method="progress-compress", strategies=("redo",), settings={"redo.shrink": 0.5}) == 1
    changes = [
        {"game": "Boxing"},
        {"seed": 1},
        {"score_seed": 1},
        {"hints": {"type": "sport"}},
        {"learn_steps": 999},
        {"episodes": 3},
        {"checkpoints": 2},
        {"network": "cnn"},
        {"settings": {"learner.lr": 0.1}},
    ]
    assert [ask(**change) for change in changes] == list(range(2, 2 + len(changes)))


def test_edited_source_never_gets_the_old_lesson(ask, monkeypatch):
    Path("own.toml").write_text('networks.own = "own_network:Own"')
    monkeypatch.setenv("DELL_REGISTRY", str(Path("own.toml").resolve()))
    monkeypatch.setattr(sys, "path", list(sys.path))
    _catalogue.cache_clear()
    for edit in (1, 2):
        Path("own_network.py").write_text(f"from dellcli.rl import QNetwork\nclass Own(QNetwork): edit = {edit}")
        os.utime("own_network.py", (0, 0))  # as if before this process began
        assert ask(network="own") == ask(network="own") == edit
    Path("own_network.py").touch()  # from now on, the code that runs may not be the code on disk
    assert [ask(network="own"), ask(network="own")] == [3, 4]


def test_parallel_runs_wait_for_one_lesson_and_a_bad_cache_costs_only_time(ask, monkeypatch):
    saved = new_agent(training(method="ewc"), 0)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: ask(saved=saved), range(3))) == [1, 1, 1]
    (path,) = Path("cache").rglob("baseline.json")
    path.write_text("{")
    assert ask() == ask() == 2
    monkeypatch.setenv("DELL_CACHE", str(path))  # a file, so nothing can be written under it
    assert ask() == 3
