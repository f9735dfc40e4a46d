"""The truth from forks of the emulator, and the two networks that are pretrained on it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import training, untrained

from dell_builtin.encoders.chooser_training import examples, train_chooser
from dell_builtin.encoders.sprite_net.examples import PLAYER, SPRITE, TO_LEFT, TO_RIGHT, _maps, vary
from dellcli.agent.weights import Weights, new_encoder, shipped_weights
from dellcli.dataset.folder import Dataset
from dellcli.envs import forks
from dellcli.envs.games import pretraining_games
from dellcli.envs.machine import Cartridge, Machine
from dellcli.envs.rom import RULES
from dellcli.interfaces import EncoderTraining, draw_capture, to_frame
from dellcli.registry.components import configure_component


@pytest.fixture(scope="module")
def dataset(dell, tmp_path_factory):
    root = tmp_path_factory.mktemp("data") / "set"
    dell("dataset", "record", "Galaxian", "Kaboom", "--frames", 60, "--forks", "--threads", 1, "--out", root)
    return root


def test_forks_show_the_cannon_and_leave_the_game_as_it_was(monkeypatch):
    play = forks.play_forked("SpaceInvaders", 0, runs=1, steps=120)
    rows = np.argwhere(play.steered)[:, 2]
    assert play.steered[-3:].any((1, 2, 3)).all() and 180 < rows.min() <= rows.max() < 200
    monkeypatch.setattr(forks, "_steered", lambda machine: False)
    assert np.array_equal(play.screens, forks.play_forked("SpaceInvaders", 0, runs=1, steps=120).screens)


@pytest.mark.parametrize("rom", ["qbert", "tic_tac_toe_3d"])
def test_a_fork_changes_nothing_in_a_game_that_the_emulator_cannot_clone_whole(rom):
    machine = Machine(Cartridge(rom))

    def screens(forking):
        machine.seed(0, RULES["dell"])
        machine.reset()
        for action in np.random.default_rng(0).integers(18, size=10).repeat(4):
            if forking:
                machine.fork(3, 1)
            machine.step(action)
            yield machine.screen

    assert np.array_equal([*screens(forking=False)], [*screens(forking=True)])


def test_a_dataset_holds_each_recording_once_and_names_a_damaged_one(dell, dataset):
    again = dell.json("dataset", "record", "Kaboom", "--frames", 60, "--forks", "--out", dataset)
    assert [game["forks"] for game in again["games"]] == [1, 1]
    (file,) = Path(shutil.copytree(dataset, "copy")).glob("Galaxian/*.npz")
    file.write_bytes(file.read_bytes()[:-100])
    assert file.name in dell.refuses("dataset", "info", "copy")


def test_a_chooser_that_learned_one_game_picks_out_the_player_in_another(dataset):
    galaxian, kaboom = map(examples, Dataset.open(dataset).forked_plays())
    chooser = train_chooser([kaboom], 0, steps=200)
    shown = [example for example in galaxian if example.is_player.any()]
    right = np.mean([example.is_player[chooser(example.evidence).argmax()] for example in shown])
    assert right > 0.7 and np.mean([example.is_player.mean() for example in shown]) < 0.3


def test_the_games_that_the_chooser_saw_count_as_seen_whatever_the_other_weights_saw():
    config = training()
    config.weights.manifest.exposure.games = []
    assert config.exposure.games == sorted(pretraining_games())


def test_the_maps_mark_what_moves_and_what_is_steered_and_are_mirrored_with_the_frame():
    pair, steered = np.zeros((2, 210, 160), np.uint8), np.zeros((210, 160), bool)
    pair[0, 180:190, 30:38] = pair[1, 180:190, 24:32] = pair[:, 20:30, 100:108] = 200
    steered[180:190, 20:45] = True
    maps = _maps(pair, np.zeros((210, 160), np.uint8), steered)
    assert (maps.sum((1, 2)) / 255)[[SPRITE, PLAYER, TO_LEFT, TO_RIGHT]] == pytest.approx([2, 1, 0, 1], abs=0.02)
    assert np.unravel_index(maps[PLAYER].argmax(), (21, 21)) == (18, 4)
    frames, varied = vary(torch.arange(84).expand(16, 3, 84, 84), torch.from_numpy(maps).expand(16, -1, -1, -1))
    mirrored = frames[:, 0, 0, 0] > 0
    assert 0 < mirrored.sum() < 16 and torch.equal(varied[:, TO_LEFT, 18, 16] > 0.9, mirrored)


def test_sprite_net_learns_its_maps_and_refuses_a_dataset_without_forks(dell, dataset):
    games = Dataset.open(dataset).only(["Galaxian"])
    encoder = new_encoder(configure_component("encoder", "sprite-net", {"batch": 8}), 0, fetch=True)
    figures = encoder.pretrain(EncoderTraining(dataset=games, held_out=games, steps=200, seed=0))
    assert figures["train"]["player"] < 0.006  # an even map of one player in 441 cells has 0.016
    dell("dataset", "record", "Galaxian", "Kaboom", "--frames", 6, "--out", "plain")
    assert "--forks" in dell.refuses("pretrain", "--encoder", "sprite-net", "--dataset", "plain")


def test_the_shipped_sprite_net_saw_no_benchmark_game_and_marks_a_sprite_through_a_camera():
    assert Weights.load(shipped_weights("sprite-net")).manifest.exposure.games == sorted(pretraining_games())
    camera, rng, screens = draw_capture("camera", 0), np.random.default_rng(0), np.full((2, 210, 160), 60, np.uint8)
    screens[1, 100:110, 30:38] = 140
    background, frame = (torch.from_numpy(to_frame(camera(screen, rng))) for screen in screens)
    stream = untrained(encoder="sprite-net").agent.parts.encoder.calibrated_stream({"background": background})
    marks = stream(frame[None], torch.ones(1, dtype=torch.bool))[0, SPRITE]
    assert divmod(int(marks.argmax()), 21) == (10, 4) and marks[9:12, 3:6].sum() > 0.5 * marks.sum()
