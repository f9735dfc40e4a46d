import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import TINY
from PIL import Image

from dell_builtin.encoders import training
from dell_builtin.encoders.vae import median
from dellcli.agent.weights import Weights, new_encoder, shipped_weights
from dellcli.dataset.folder import Dataset, Meta
from dellcli.envs.games import pretraining_games
from dellcli.interfaces import EncoderTraining
from dellcli.registry.components import configure_component

QUICK = ["--preset", "smoke", "--threads", 1]


@pytest.fixture(scope="module")
def dataset(dell, tmp_path_factory):
    root = tmp_path_factory.mktemp("data") / "set"
    dell("dataset", "record", "Galaxian", "Kaboom", "Breakout", "--frames", 600, "--out", root)
    return root


@pytest.mark.parametrize("length", [1, 4, 5, 7])
def test_the_quick_median_is_torchs(length):
    runs = torch.randint(256, (3, length, 9, 9), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    assert torch.equal(median(runs), runs.median(1).values)


def test_info_counts_frames_and_names_benchmark_games(dell, dataset):
    dell("dataset", "record", "kaboom", "--frames", 600, "--out", dataset)  # again, which adds nothing
    info = dell.json("dataset", "info", dataset, "--sheet", "sheet.png")
    assert (info["frames"], info["overlap"]) == (1800, ["Breakout"])
    assert info["games"][1]["reward_events"] > 0 and np.asarray(Image.open("sheet.png")).std() > 20


def test_recording_again_from_one_seed_never_repeats_frames(dell):
    counts = [dell.json("dataset", "record", "Kaboom", "--frames", n, "--out", "set")["frames"] for n in (60, 120, 90)]
    assert counts == [60, 120, 120] and len(list(Path("set").rglob("*.frames.npy"))) == 6


def test_names_in_any_script_are_told_apart_and_accents_have_one_spelling():
    meta = Meta()
    for name in ("ปู", "ปี", "Pok\u00e9", "Poke\u0301", "Poke", "Pac-Man²"):
        meta.entry(name)
    assert [game.name for game in meta.games] == ["ปู", "ปี", "Pok\u00e9", "Poke", "Pac-Man²"]


def test_a_damaged_clip_is_named(dell, dataset):
    clip = next(Path(shutil.copytree(dataset, "copy")).glob("Kaboom/*.frames.npy"))
    clip.write_bytes(clip.read_bytes()[:-10])
    assert clip.name in dell.refuses("dataset", "info", "copy")
    assert clip.name in dell.refuses("pretrain", "--dataset", "copy")


@pytest.mark.slow
def test_pretraining_prints_a_command_that_uses_its_weights(dell, spec):
    line = dell("pretrain", "--encoder", "resnet-vae", *QUICK, "--out", "my weights").splitlines()[-1]
    found = dell.json(*shlex.split(line)[1:], "--spec", spec, *TINY, "--switch", "first")
    assert found["provenance"]["weights"]["encoder"] == Weights.load(Path("my weights")).encoder_hash()
    assert Image.open("my weights/reconstructions.png").height == 4 * 84
    assert json.loads(Path("my weights/report.json").read_text())["encoder"]["held_out"]["reconstruction"] > 0

    assert "dell pretrain --pretrained" in dell.refuses("bench", "--pretrained", "my weights", "--method", "meta")
    dell("pretrain", "--pretrained", "my weights", "--mapper", "meta", *QUICK)
    assert list(Weights.load(Path("my weights")).manifest.mappers) == ["cec-span", "cec", "meta"]

    (mapper,) = Path("my weights").glob("mapper-cec-span*")
    shutil.copy(next(shipped_weights("resnet-vae").glob("mapper-cec-span*")), mapper)
    assert "another encoder" in dell.refuses("bench", "--pretrained", "my weights")


def test_weights_that_saw_a_benchmark_game_are_refused_there(dell, dataset):
    ran = dell.run("pretrain", "--dataset", dataset, "--steps", 2, *QUICK, "--out", "weights")
    assert ran.exit_code == 0 and "fewer than 8 games" in ran.stderr
    Path("spec.yaml").write_text("games: [Breakout]\nbeta: 2")
    assert "Pretraining saw Breakout" in dell.refuses("bench", "--pretrained", "weights", "--spec", "spec.yaml")


def test_the_shipped_weights_saw_no_benchmark_game():
    assert Weights.load(shipped_weights("resnet-vae")).manifest.exposure.games == sorted(pretraining_games())


def trained(name, dataset, steps, **more):
    encoder, games = (
        new_encoder(configure_component("encoder", name, {"batch": 8}), 0, fetch=True),
        Dataset.open(dataset),
    )
    torch.manual_seed(0)
    figures = encoder.pretrain(EncoderTraining(dataset=games, held_out=games, steps=steps, seed=0, **more))
    return encoder, figures["train"]


@pytest.mark.parametrize(("name", "loss"), [("resnet-vae", "reconstruction"), ("dynamics", "next_sprites")])
def test_training_lowers_the_loss(dataset, name, loss):
    assert trained(name, dataset, 70)[1][loss] < 0.6 * trained(name, dataset, 1)[1][loss]


def test_interrupted_training_ends_with_the_weights_of_an_unbroken_run(dataset, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_EVERY", 3)
    done, checkpoint = [], Path("checkpoint")

    def interrupt(steps):
        done.append(steps)
        if done == [0, 1, 1, 1, 1]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained("resnet-vae", dataset, 8, checkpoint=checkpoint, progress=interrupt)
    resumed, _ = trained("resnet-vae", dataset, 8, checkpoint=checkpoint, progress=interrupt)
    assert done[5] == 3
    torch.testing.assert_close(resumed.state_dict(), trained("resnet-vae", dataset, 8)[0].state_dict(), rtol=0, atol=0)


@pytest.mark.slow
def test_calibrate_fills_in_a_datasets_meta_file(dell, dataset):
    shutil.copytree(dataset, "copy")
    measured = dell.json("calibrate", "Breakout", "--min-only", "--dataset", "copy")["games"]["Breakout"]
    assert dell.json("dataset", "info", "copy")["games"][0]["min_reward"] == measured["min_reward"] > 0


def test_timm_weights_come_from_the_hub_or_a_file_alike(dell):
    from safetensors.torch import save_file

    from_hub = new_encoder(configure_component("encoder", "timm", {}), 0, fetch=True)
    save_file(from_hub.model.state_dict(), "model.safetensors")
    from_file = new_encoder(configure_component("encoder", "timm", {"weights": "model.safetensors"}), 1, fetch=True)
    torch.testing.assert_close(from_hub.state_dict(), from_file.state_dict())
    assert from_hub.model.bn1.num_batches_tracked > 0
    assert "Did you mean" in dell.refuses(
        "bench", "--method", "random", "--encoder", "timm", "--set", "encoder.model=resnet81"
    )
