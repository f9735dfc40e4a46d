import json
import ntpath
import sys
from pathlib import Path

import psutil
import pytest
from conftest import TINY, in_a_process, scores_of

from dellcli import DellError
from dellcli.config import BenchFlags, SweepFlags
from dellcli.experiments.cluster import portable
from dellcli.experiments.sweep import plan_sweep

# The first process that learns with it is killed as its lesson begins.
MORTAL = """
import os, pathlib, psutil
from dellcli.rl import ReplayLearner, ReplayOptions

class MortalOptions(ReplayOptions):
    note: str = ""

class Mortal(ReplayLearner):
    def learn(self, request):
        if note := self.options.note:
            assert pathlib.Path(note).read_text() == "sent" and not os.path.samefile(note, {note!r})
        if not (grave := pathlib.Path({grave!r})).exists():
            grave.write_text(os.environ.get("CUDA_VISIBLE_DEVICES", "all") + f" {{psutil.Process().nice()}}")
            psutil.Process().kill()
        return super().learn(request)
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_ray_survives_a_killed_worker_and_gives_the_local_scores(dell, mortal, report, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps Ray on loopback
    # At Ray's usual niceness of 15, a worker gets a few percent of a core that another test wants too.
    monkeypatch.setenv("RAY_worker_niceness", "0")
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
    Path("one.yaml").write_text("games: [SpaceInvaders]\nsessions: [SpaceInvaders]\n")  # as the report's run begins
    Path("note.txt").write_text("sent")
    command = ["sweep", "--method", "mortal", "--spec", "one.yaml", *mortal, "--out", "sweep"]
    command += ["--set", f"learner.note={tmp_path / 'note.txt'}"]
    try:
        result = in_a_process(*command, "--ray", cluster.address, timeout=900)  # only a hang takes so long
    finally:
        cluster.shutdown()
    assert result.returncode == 0, result.stderr
    again = dell.json(*command, "--ray", cluster.address, "--dry-run")
    assert again["runs"] == [{"folder": "sweep/mortal-one-seed0", "estimated_minutes": 0}]
    assert Path("grave").read_text() == f"-1 {psutil.Process().nice()}"
    there = json.loads(Path("sweep/mortal-one-seed0/report.json").read_text())
    assert scores_of(there)[0] == scores_of(report)[0]


def test_a_run_that_no_node_can_hold_is_refused(dell, spec, monkeypatch):
    monkeypatch.setattr("ray.init", lambda **options: None)
    monkeypatch.setattr("ray.nodes", lambda: [{"Alive": True, "Resources": {"CPU": 1}}])
    monkeypatch.setattr("ray.shutdown", lambda: None)
    monkeypatch.setattr("ray.remote", None)  # which would start a cluster
    refusal = dell.refuses("sweep", "--spec", spec, "--seeds", 0, *TINY, "--ray", "unused", "--gpus", 1)
    assert "No node has the 1 CPUs and 1 GPUs" in refusal


def test_a_file_on_another_drive_cannot_be_sent(monkeypatch):
    monkeypatch.setattr("os.path.relpath", lambda path: ntpath.relpath("D:/weights.safetensors", "C:/work"))
    Path("weights.safetensors").touch()
    flags = BenchFlags(encoder="timm", settings={"encoder.weights": str(Path("weights.safetensors").resolve())})
    with pytest.raises(DellError, match="drive of the working folder"):
        portable(flags)
