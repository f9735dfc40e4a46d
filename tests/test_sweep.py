import json
import subprocess
from pathlib import Path

import pytest
from conftest import DELL, TINY, scores_of

# The first process that learns with it is killed in mid-run.
MORTAL = """
import os, pathlib, signal
from dellcli.rl import ReplayLearner

class Mortal(ReplayLearner):
    def learn(self, request):
        policy, grave = super().learn(request), pathlib.Path({grave!r})
        if not grave.exists():
            grave.write_text(os.getcwd())
            os.kill(os.getpid(), signal.SIGKILL)
        return policy
"""
REGISTRY = """
[learners.mortal]
target = "mortal:Mortal"
options = "dellcli.rl:ReplayOptions"

[methods.mortal]
encoder = "sprites"
mapper = "cec-span"
selector = "herding"
learner = "mortal"
"""


@pytest.fixture
def mortal(tmp_path):
    Path("mortal.py").write_text(MORTAL.format(grave=str(tmp_path / "grave")))
    Path("registry.toml").write_text(REGISTRY)
    return ["--registry", "registry.toml", "--seeds", "0", *TINY, "--out", "sweep"]


def scores_in(folder):
    return scores_of(json.loads(Path(folder, "report.json").read_text()))


def test_a_failed_run_stops_no_other_and_finished_ones_are_not_repeated(dell, spec, mortal, report):
    command = ["sweep", "--method", "mortal,sprite", "--spec", spec, *mortal]
    first = dell.run(*command, "--json")
    assert first.exit_code == 1 and [run["status"] for run in json.loads(first.stdout)["runs"]] == ["failed", "done"]
    assert scores_in("sweep/sprite-two-seed0") == scores_of(report)
    assert [run["status"] for run in dell.json(*command)["runs"]] == ["done", "done before"]


def test_every_run_is_checked_before_any_starts(dell):
    assert "Unknown method" in dell.refuses("sweep", "--method", "cec", "--method", "nope")
    assert not Path("runs").exists()


def test_ray_survives_a_killed_worker_and_gives_the_local_scores(spec, mortal, report, tmp_path, monkeypatch):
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
        result = subprocess.run(command, capture_output=True, text=True, timeout=240)
    finally:
        cluster.shutdown()
    assert result.returncode == 0, result.stderr
    assert Path("grave").exists() and scores_in("sweep/mortal-two-seed0") == scores_of(report)
