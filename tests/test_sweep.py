import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import DELL, TINY, scores_of

from dellcli.config import BenchFlags, SweepFlags
from dellcli.experiments.sweep import plan_sweep

# The first process that learns with it is killed in mid-run.
MORTAL = """
import os, pathlib, signal
from dellcli.rl import ReplayLearner, ReplayOptions

class MortalOptions(ReplayOptions):
    note: str = ""

class Mortal(ReplayLearner):
    def learn(self, request):
        if note := self.options.note:
            assert pathlib.Path(note).read_text() == "sent" and not os.path.samefile(note, {note!r})
        policy, grave = super().learn(request), pathlib.Path({grave!r})
        if not grave.exists():
            grave.write_text(os.environ.get("CUDA_VISIBLE_DEVICES", "all"))
            os.kill(os.getpid(), signal.SIGKILL)
        return policy
"""
REGISTRY = """
[learners.mortal]
target = "mortal:Mortal"
options = "mortal:MortalOptions"

[methods.mortal]
encoder = "sprites"
mapper = "cec-span"
selector = "herding"
learner = "mortal"
"""


@pytest.fixture
def mortal(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    sys.modules.pop("mortal", None)  # another test's
    Path("mortal.py").write_text(MORTAL.format(grave=str(tmp_path / "grave"), note=str(tmp_path / "note.txt")))
    Path("registry.toml").write_text(REGISTRY)
    return ["--registry", "registry.toml", "--seeds", "0", *TINY]


def scores_in(folder):
    return scores_of(json.loads(Path(folder, "report.json").read_text()))


def test_a_failed_run_stops_no_other_and_finished_ones_are_not_repeated(dell, spec, mortal, report):
    command = ["sweep", "--method", "mortal,sprite", "--spec", spec, *mortal, "--out", "sweep"]
    first = dell.run(*command, "--json")
    assert first.exit_code == 1 and [run["status"] for run in json.loads(first.stdout)["runs"]] == ["failed", "done"]
    assert scores_in("sweep/sprite-two-seed0") == scores_of(report)
    assert [run["status"] for run in dell.json(*command)["runs"]] == ["done", "done before"]


def test_every_run_is_checked_before_any_starts(dell):
    assert "Unknown method" in dell.refuses("sweep", "--method", "cec", "--method", "nope")
    assert not Path("runs").exists()


def test_a_grid_is_crossed_with_methods_and_seeds(dell):
    grid = ["--grid", "learner.lr=1e-3, 0.001,3e-4", "--grid", "learner.gamma=0.9,0.99"]
    plan = dell.json("sweep", "--method", "sprite,ewc", "--seeds", "1", *grid, "--jobs", 2, "--dry-run")
    folders = [Path(run["folder"]).name for run in plan["runs"]]
    assert len(folders) == 8 and folders[-1] == "ewc-5x10-learner.lr=0.0003-learner.gamma=0.99-seed1"
    assert plan["estimated_minutes"] == pytest.approx(4 * plan["runs"][0]["estimated_minutes"])
    assert not Path("runs").exists()


def test_a_grid_can_vary_a_component():
    flags = SweepFlags(methods=("random",), seeds=(0,), grid={"encoder": ("resnet-vae", "random")})
    found = {folder.name: run.flags.encoder for folder, run in plan_sweep(flags, BenchFlags()).items()}
    assert found == {f"random-5x10-encoder={name}-seed0": name for name in ("resnet-vae", "random")}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--grid learner.lr=1e-3,fast", "lr"),
        ("--grid learner.lr=", "no values"),
        ("--grid learner.lr=1,2 --set learner.lr=3", "both --set and --grid"),
        ("--grid learner.hidden=" + ",".join(map(str, range(16, 999))), "over the limit"),
        ("--gpus 1.5", "whole number"),
        ("--encoder timm --encoder random", "--encoder takes one value"),
        ("--grid encoder=timm,random --encoder random", "both --encoder and --grid"),
        ("--grid encodr=random", "Did you mean encoder"),
        ("--encoder timm --set encoder.weights=missing.safetensors --dry-run", "must be a .safetensors file"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_sweep_is_refused(dell, flags, message):
    assert message in dell.refuses("sweep", *flags.split())


def test_ray_survives_a_killed_worker_and_gives_the_local_scores(dell, spec, mortal, report, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps Ray on loopback
    from ray.cluster_utils import Cluster

    (tmp_path / "node").mkdir()
    monkeypatch.chdir("node")
    cluster = Cluster(
        initialize_head=True,
        head_node_args={
            "num_cpus": 1,
            "node_ip_address": "127.0.0.1",
            "include_dashboard": False,
            "object_store_memory": 10**8,
        },
    )
    monkeypatch.chdir(tmp_path)
    try:
        command = [*DELL, "sweep", "--method", "mortal", "--spec", str(spec), *mortal, "--ray", cluster.address]
        Path("note.txt").write_text("sent")
        command += ["--set", f"learner.note={tmp_path / 'note.txt'}"]
        result = subprocess.run([*command, "--out", "sweep"], capture_output=True, text=True, timeout=240)
        too_large = subprocess.run(
            [*command, "--gpus", "1", "--out", "other"], capture_output=True, text=True, timeout=120
        )
    finally:
        cluster.shutdown()
    assert result.returncode == 0, result.stderr
    again = dell.json(*command[len(DELL) :], "--out", "sweep", "--dry-run")
    assert again["runs"] == [{"folder": "sweep/mortal-two-seed0", "estimated_minutes": 0}]
    assert too_large.returncode == 2 and "No node has" in too_large.stderr
    assert Path("grave").read_text() == "" and scores_in("sweep/mortal-two-seed0") == scores_of(report)
