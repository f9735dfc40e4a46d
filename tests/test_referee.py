"""Ordinary mistakes in plugins must not flatter a score."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
from conftest import scores_of
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file

import dellcli
from dellcli.agent.saved import SavedAgent
from dellcli.benchmark.references import shipped_references
from dellcli.benchmark.session import Harness, below_minimum
from dellcli.registry.catalogue import _catalogue

AGENTS = ("Careful", "Forgetful", "Hoarding", "Restless", "Probing", "Unwrapping", "Sharing", "Confident")
MODULE = """
import numpy as np
import torch
from dellcli import Options
from dellcli.interfaces import Agent, Identity, Learned, Learner
from constants import SHOOT

def holding(action):
    return lambda frames, reset: np.full(len(frames), action)

def use_up(env, steps):
    env.reset()
    for _ in range(steps // env.num_envs):
        env.step(np.zeros(env.num_envs, int))

class FileOptions(Options):
    table: str = ""

class Careful(Agent):
    num_envs = 1
    choice = None
    def identify(self, frames):
        return Identity(None if self.choice is None else 0, self.choice is not None)
    def actor(self, task, seed):
        return holding(self.choice)
    def learn(self, lesson):
        use_up(lesson.request.env, lesson.request.budget)
        self.choice = SHOOT
        return Learned(0, "new")
    def tensors(self):
        return {} if self.choice is None else {"policy": {"choice": torch.tensor(self.choice)}}
    def restore(self, tensors):
        self.choice = int(tensors["policy"]["choice"])

class Forgetful(Careful):
    def tensors(self):
        return {"policy": {"choice": torch.tensor(0)}}

class Hoarding(Careful):
    lessons = 0
    def learn(self, lesson):
        self.lessons += 1
        self.choice = (0, 11, 12, 1)[self.lessons]
        return Learned(0, "new")

class Restless(Careful):
    def actor(self, task, seed):
        self.choice += 1
        return holding(self.choice)

class Probing(Careful):
    tries = 4
    def learn(self, lesson):
        self.choice = max((1, 0, 3, 4)[: self.tries], key=lambda action: lesson.probe(holding(action)))
        return Learned(0, "new")

class ProbingOnce(Probing):
    tries = 1

class Unwrapping(Careful):
    def learn(self, lesson):
        use_up(lesson.request.env.unwrapped, 4 * lesson.request.budget)
        return super().learn(lesson)

class Sharing(Careful):
    trunk = torch.arange(250_000.0)
    def tensors(self):
        views = {"grid": self.trunk.view(500, 500).T, "tail": self.trunk[-10::2]}
        return super().tensors() | {"views": views} | {f"head-{n}": {"trunk": self.trunk} for n in range(3)}
    def restore(self, tensors):
        super().restore(tensors)
        assert tensors["head-0"]["trunk"] is tensors["head-2"]["trunk"]
        assert all(tensors["views"][name].equal(view) for name, view in self.tensors()["views"].items())

class Confident(Careful):
    identify = Agent.identify

class Logging(Learner):
    num_envs = 1
    def learn(self, request):
        request.progress({"loss": np.float32(0.5), "values": torch.tensor([1.0, torch.inf]), "r2": float("nan")})
        return {"choice": torch.tensor(SHOOT)}
    def actor(self, policy, seed):
        return holding(int(policy["choice"]))

class Tuning(Logging):
    def learn(self, request):
        next(self.encoder.parameters()).data *= 1.01
        return super().learn(request)
"""
FLAGS = {"spec": "spec.yaml", "learn_steps": 64, "episodes": 1, "threads": 1, "switch": "first"}


@pytest.fixture(autouse=True)
def plugins(own_folder, monkeypatch):
    agents = "".join(f'agents.{name} = "slips:{name}"\n' for name in (*AGENTS, "ProbingOnce"))
    more = 'agents.Filed = {target = "slips:Careful", options = "slips:FileOptions"}\n'
    Path("registry.toml").write_text(agents + more + 'learners = {Logging = "slips:Logging", Tuning = "slips:Tuning"}')
    Path("slips.py").write_text(MODULE)
    Path("constants.py").write_text("SHOOT = 1\n")
    Path("spec.yaml").write_text("games: [SpaceInvaders]\nbeta: 2")
    monkeypatch.setenv("DELL_REGISTRY", str(Path("registry.toml").resolve()))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    _catalogue.cache_clear()
    for module in ("slips", "constants"):
        sys.modules.pop(module, None)


def run(**flags):
    return dellcli.bench(**FLAGS | flags)


def test_the_stored_copy_is_scored():
    assert scores_of(run(method="Careful")) == [[285], [285], [285]]
    assert scores_of(run(method="Forgetful")) == [[0], [0], [0]]


def test_nothing_learned_during_scoring_lasts():
    run(method="Restless", out="run")
    assert SavedAgent.load(Path("run")).groups["policy"]["choice"] == 1


def test_probes_are_reported_and_limited():
    found = run(method="ProbingOnce")
    assert found["metrics"]["learn_steps"] == 0 and found["metrics"]["probe_steps"] > 3 * 500
    with pytest.raises(dellcli.DellError, match="may probe 2 times"):
        run(method="Probing")


def test_no_way_to_the_emulator_hides_a_step():
    with pytest.raises(dellcli.DellError, match="past its budget"):
        run(method="Unwrapping")


def test_a_shared_tensor_with_its_views_is_stored_and_counted_once():
    metrics = run(method="Sharing", out="run")["metrics"]
    assert metrics["MS"] == pytest.approx(1, abs=1e-4) == SavedAgent.load(Path("run")).sizes().model_mb
    assert sum(path.stat().st_size for path in Path("run/agent").iterdir()) < 1.1e6
    assert metrics["MG_kb"] == pytest.approx(0.008) and metrics["peak_mb"] > 100


def test_an_agent_that_has_never_learned_has_no_policy():
    assert run(method="Confident", switch="auto")["sessions"][0]["reason"] == "no policy"


def test_what_training_loops_log_reaches_the_report():
    assert run(learner="Logging")["sessions"][0]["diagnostics"] == [
        {"steps": 0, "loss": 0.5, "values": [1, None], "r2": None}
    ]


def test_a_changed_encoder_stops_the_run():
    with pytest.raises(dellcli.DellError, match="changed the frozen encoder"):
        run(learner="Tuning")


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("Careful", 0, "passes"),
        ("Forgetful", 1, "plays from state that `tensors` leaves out"),
        ("Hoarding", 1, "learns from state that `tensors` leaves out"),
        ("Restless", 1, "change while it plays"),
        ("Probing", 1, "may probe 2 times"),
        ("Unwrapping", 1, "past its budget"),
        ("Tuning", 1, "changed the frozen encoder"),
        ("Sharing", 0, "counted once"),
        ("Confident", 0, "before it has learned one"),
    ],
)
def test_the_check_names_each_mistake(dell, name, status, message):
    result = dell.run("plugins", "check", name)
    assert result.exit_code == status and message in result.output


def timeless(report):
    clocks = ("seconds", "learn_seconds", "inference_ms", "MI", "peak_mb")
    if isinstance(report, dict):
        return {key: timeless(value) for key, value in report.items() if key not in clocks}
    return [*map(timeless, report)] if isinstance(report, list) else report


@pytest.mark.parametrize("method", ["Hoarding", "Restless", "sprite", "random"])
def test_resuming_at_any_session_gives_the_unbroken_report(method, monkeypatch):
    """The methods are a whole agent with hidden state, one that learns as it plays, many policies, and one."""
    Path("spec.yaml").write_text("games: [Breakout, Qbert]\nsessions: [Breakout, Qbert, Breakout]")
    flags = {"method": method, "settings": {"learner.envs": 2} if method.islower() else {}}
    monkeypatch.setattr("dellcli.envs.play.GameEnv", short_episodes())
    unbroken, stops, done = timeless(run(**flags, out="unbroken")), set(), []

    def stopping(work):
        def do(harness, *arguments):
            if (position := len(harness.history.sessions) + len(harness.history.closing)) in stops:
                stops.remove(position)
                raise KeyboardInterrupt
            return work(harness, *arguments)

        return do

    for name in ("session", "closing"):
        monkeypatch.setattr(Harness, name, stopping(getattr(Harness, name)))

    @settings(max_examples=2, suppress_health_check=list(HealthCheck))
    @given(st.sets(st.integers(0, 4), min_size=2).map(lambda skipped: set(range(5)) - skipped | {1}))
    def check(chosen):
        stops.update(chosen)
        done.append(out := f"broken-{len(done)}")
        for _ in chosen:
            with pytest.raises(KeyboardInterrupt):
                run(**flags, out=out)
        assert timeless(run(**flags, out=out)) == unbroken

    check()


def short_episodes():
    """The real emulator, with a time limit that keeps the test quick."""
    from dellcli.envs.vector import GameEnv

    def build(game, num_envs, threads=1, max_frames=None, *more, **named):
        return GameEnv(game, num_envs, threads, 1200, *more, **named)

    return build


@pytest.mark.parametrize("edited", ["slips.py", "constants.py"])
def test_an_edit_starts_a_new_run_and_is_never_pooled(dell, edited):
    command = ["bench", "--method", "Careful", *(f"--{key.replace('_', '-')}={value}" for key, value in FLAGS.items())]
    dell(*command)
    (first,) = Path("runs").iterdir()
    Path(edited).write_bytes(b'"""Words."""  # and more\n' + Path(edited).read_bytes().replace(b"\n", b"\r\n"))
    assert first.name in dell(*command)
    Path(edited).write_bytes(Path(edited).read_bytes() + b"LATER = 2")
    assert "the agent source has changed" in dell.refuses(*command, "--out", first)
    result = dell.run(*command)
    assert "the agent source has changed. This is a new run" in result.stderr and first.name not in result.stdout
    assert len(dell.json("report", "runs")["groups"][0]["rows"]) == 2


def test_a_file_that_an_option_names_is_part_of_the_run():
    def folder(value):
        save_file({"table": torch.tensor(value)}, "table.safetensors")
        return dellcli.plan_bench(**FLAGS, method="Filed", settings={"agent.table": "table.safetensors"}).folder

    assert folder(1) == folder(1) != folder(2)


def test_a_run_whose_report_and_log_were_deleted_gets_a_message(dell):
    report = run(method="Careful", out="run")
    Path("run/report.json").unlink()
    assert run(method="Careful", out="run") == report == json.loads(Path("run/report.json").read_text())
    Path("run/report.json").unlink()
    shutil.rmtree("run/steps")
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in FLAGS.items()]
    assert "were deleted" in dell.refuses("bench", *flags, "--method", "Careful", "--out", "run", "--dry-run")
    with pytest.raises(dellcli.DellError, match="were deleted"):
        run(method="Careful", out="run")


def test_only_the_papers_rule_relearns_on_a_shortfall_within_noise():
    usual = shipped_references()["Pong"].model_copy(update={"min_reward": 300, "min_deviation": 200})
    assert [below_minimum([100, 200, 300], usual, switch) for switch in ("score", "auto")] == [True, False]
    assert below_minimum([0, 50, 100], usual, "auto")  # two standard errors are 242 points
