"""Everything that can run on a GPU. `scripts/test -m cuda` tries it all."""

import os
from pathlib import Path

import pytest
import torch
from conftest import TINY, in_a_process

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no CUDA device")]

ON_GPU = ["--device", "cuda"]
AGENTS = {
    "sprite": [],
    "ego": ["--method", "ego"],
    "e2e": ["--method", "e2e"],
    "cnn": ["--network", "cnn"],
    "ewc on the cnn": ["--method", "ewc", "--network", "cnn"],
    "timm": ["--encoder", "timm", "--set", "encoder.layer=1", "--mapper", "nearest"],
    "sprite-net": ["--encoder", "sprite-net"],
    "sb3": ["--method", "ego", "--learner", "sb3"],
}


@pytest.fixture(autouse=True)
def uses_the_gpu():
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    yield
    assert torch.cuda.max_memory_allocated() > before


@pytest.mark.parametrize("encoder", ["resnet-vae", "sprite-net"])
def test_weights_that_were_pretrained_on_a_gpu_serve_on_the_processor(dell, spec, encoder):
    report = dell.json("pretrain", "--encoder", encoder, "--preset", "smoke", *ON_GPU, "--out", "weights")
    assert report["config"]["device"] == "cuda" and report["encoder"]["held_out"]["total"] > 0
    assert dell.json("bench", "--pretrained", "weights", "--spec", spec, *TINY, "--device", "cpu")["metrics"]["LS"]


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_that_learned_on_a_gpu_plays_without_one(dell, name):
    assert dell.json("agent", "learn", "agent", "Assault", *AGENTS[name], *TINY, *ON_GPU)["learn_steps"] == 512
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    played = in_a_process("agent", "play", "agent", "Assault", "--episodes", 1, env=hidden)
    assert played.returncode == 0, played.stderr


def test_probes_run_on_a_gpu(dell):
    flags = ["--encoder", "timm layer=1", "--probes-only", "--probe-games", "Breakout", *ON_GPU, "--out", "out"]
    assert dell.json("eval", "encoder", *flags)["rows"][0]["probes"]["Breakout"]["sprites"] > 0
    assert Path("out/report.html").exists()
