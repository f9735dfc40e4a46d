"""`dell eval encoder`, and what spares an encoder needless work."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import TINY, training

import dellcli
from dellcli.agent.weights import new_encoder
from dellcli.benchmark.statistics import chance_of_paired_gap
from dellcli.config import BenchFlags, EncoderFlags
from dellcli.experiments import eval_encoder
from dellcli.experiments.candidates import candidates
from dellcli.experiments.linear_probes import ridge
from dellcli.experiments.records import EncoderReport, EncoderRow, LinearProbes, PlayedLesson
from dellcli.registry.components import configure_component
from dellcli.reporting.encoders import verdicts
from dellcli.storage import files
from dellcli.training import new_agent
from dellcli.training.embedding import kept_embeddings


@pytest.mark.slow
def test_it_probes_and_plays_an_encoder_beside_its_twin_and_resumes(dell, monkeypatch):
    monkeypatch.setattr(new_agent, "fit_mapper", None)  # nothing is identified
    reference = {"min_reward": 100, "min_deviation": 1, "min_episodes": 2, "idle_reward": 0, "max_reward": 300}
    games = {"SpaceInvaders": reference | {"max_source": "invented", "episode_steps": 50}}
    files.write_document(Path("references.json"), "references", {"games": games})
    Path("spec.yaml").write_text("games: [SpaceInvaders]\ncycles: 1\nepisode_steps: 50\nreferences: references.json")
    command = ["eval", "encoder", "--encoder", "sprite-net", "--probe-games", "Breakout", "--spec", "spec.yaml", *TINY]
    command += ["--seeds", 1, "--screens", "clean", "--out", "out"]
    report = dell.json(*command)
    rows = {row["label"]: row for row in report["rows"]}
    assert list(rows) == ["sprite-net", "sprite-net, untrained", "sprites"]
    found, chance = rows["sprites"]["probes"]["Breakout"], report["chance"]["Breakout"]
    assert found["player"] > 0.9 > chance["player"] and found["death"] > 0.7 and chance["death"] == 0
    assert rows["sprite-net"]["probes"] != rows["sprite-net, untrained"]["probes"]
    (lesson,) = rows["sprite-net"]["play"]["clean"]
    assert lesson["normalised"] == (lesson["scores"][0] - 100) / 200

    monkeypatch.setattr(eval_encoder, "learn_single_game", None)
    monkeypatch.setattr(eval_encoder, "frozen_encoder", None)
    *_, on_probes, on_play = dell(*command).splitlines()
    assert on_probes.startswith("Probes: 1 pair cannot tell") and on_play in Path("out/report.html").read_text()
    assert json.loads(Path("out/report.json").read_text()) == report


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Name an encoder"),
        (["--encoder", "dynamics"], "has no weights"),
        (["--encoder", "timm layer"], "NAME OPTION=VALUE"),
        (["--encoder", "timm layer=9 pretrained=false"], "has layers 0 to 4"),
        (["--encoder", "random", "--set", "encoder.layer=1"], "has the option 'layer'"),
        (["--encoder", "resnet-vae", "--probe-games", "Galaxian"], "Pretraining saw Galaxian"),
    ],
)
def test_what_cannot_be_evaluated_is_refused_before_any_work(dell, flags, message):
    assert message in dell.refuses("eval", "encoder", *flags) and not Path("runs").exists()


def test_only_an_encoder_with_pretrained_weights_has_a_twin():
    found = candidates(EncoderFlags(encoders=("random", "timm layer=1", "sprites")), BenchFlags())
    assert [each.label for each in found] == ["random", "timm layer=1", "timm layer=1, untrained", "sprites"]
    pretrained, twin = (new_agent.frozen_encoder(each.config, 0)[0] for each in found[1:3])
    assert pretrained.model.bn1.num_batches_tracked > 0 == twin.model.bn1.num_batches_tracked
    assert pretrained.feature_shape == twin.feature_shape == (9, 21, 21)


def test_a_transformer_takes_another_size_and_gives_a_grid():
    options = {"model": "vit_tiny_patch16_224", "size": 96, "layer": 2, "pretrained": False}
    assert new_encoder(configure_component("encoder", "timm", options), 0, fetch=True).feature_shape[1:] == (6, 6)


def test_a_read_out_finds_a_linear_truth_and_does_not_fit_noise():
    rng = np.random.default_rng(0)
    inputs, noise = rng.normal(size=(300, 40)), rng.normal(size=(300, 1))
    truth = inputs[:, :1] - inputs[:, 1:2]
    assert np.allclose(ridge(inputs[:200], truth[:200], inputs[200:]), truth[200:] - truth[:200].mean(), atol=0.05)
    assert ridge(inputs[:200], noise[:200], inputs[200:]).std() < 0.15


def test_a_paired_gap_worked_by_hand():
    """Of the 16 ways to turn four pairs, one is as far to each side, and with the smallest pair turned, two."""
    assert [chance_of_paired_gap(np.array([first, 2.0, 3, 4])) for first in (1, -1)] == [2 / 16, 4 / 16]


@pytest.mark.parametrize(
    ("lead", "lessons", "verdict"),
    [(0.3, 8, "pretraining helps"), (-0.3, 8, "pretraining hurts"), (0, 8, "no clear"), (0.3, 6, "6 pairs cannot")],
)
def test_the_verdict_on_play_allows_for_two_kinds_of_screen(lead, lessons, verdict):
    def row(label, score, twin=None):
        play = [PlayedLesson(game="A", seed=n, scores=[0], normalised=score(n)) for n in range(lessons)]
        read = {"A": LinearProbes(player=1, sprites=1, reward=None, death=None)}
        return EncoderRow(label=label, twin=twin, agent={}, probes=read, play={"clean": play, "camera": play})

    rows = [row("mine", lambda n: n + lead + 0.01 * (-1) ** n, "twin"), row("twin", float), row("sprites", float)]
    gaps = eval_encoder._gaps({each.label: each for each in rows}, ["clean", "camera"])
    report = EncoderReport(rows=rows, gaps=gaps, chance={}, rank_correlation={}, overlap=[], config={}, provenance={})
    assert len(verdicts(report)) == 2 and verdict in verdicts(report)[1]


def test_learning_one_game_fits_no_mapper_and_leaves_an_agent_that_plays(dell, monkeypatch):
    monkeypatch.setattr(new_agent, "fit_mapper", None)
    dell("eval", "games", "Assault", "--encoder", "random", "--protocol", "atari-100k", *TINY, "--out", "out")
    agent = dellcli.load_agent("out/agents/Assault")
    agent(np.zeros((84, 84), np.uint8))
    assert agent.game == "Assault"


def test_an_interrupted_fit_keeps_its_embeddings_for_the_same_weights_alone():
    config = training(method="random")
    frames = np.random.default_rng(0).integers(256, size=(1, 2, 84, 84), dtype=np.uint8)

    def embedded(seed, works, interrupted):
        encoder = new_agent.frozen_encoder(config, seed)[0]
        if not works:
            encoder.embed = None
        with suppress(KeyboardInterrupt), kept_embeddings(config.agent.encoder, encoder) as embed:
            found = embed(frames)
            if interrupted:
                raise KeyboardInterrupt
        return found

    first = embedded(0, works=True, interrupted=True)
    assert not torch.equal(first, embedded(1, works=True, interrupted=False))
    assert torch.equal(first, embedded(0, works=False, interrupted=False))
    assert not list(files.cache_folder().glob("embeddings/*"))
