import pytest
import torch
from conftest import TINY
from torch.nn import functional as F

from dell_builtin.mappers.cec import TEMPERATURE, Cec
from dell_builtin.options import CecOptions
from dellcli.benchmark.references import shipped_references
from dellcli.experiments.eval_games import game_row
from dellcli.experiments.records import GameRun
from dellcli.registry.components import build, configure_component
from dellcli.runtime.compute import seeded

GAMES = ["Assault", "Pong", "Qbert", "Seaquest", "SpaceInvaders", "Boxing"]


@torch.no_grad()
def test_cec_equals_self_attention_over_the_prototypes_and_the_query():
    with seeded(0):
        cec, support, query = Cec(CecOptions(width=8), 12), torch.randn(4, 5, 12), torch.randn(1, 12)
        torch.nn.init.normal_(cec.output.weight)
        torch.nn.init.normal_(cec.output.bias)
    cec.adapt(support)
    nodes = torch.cat([cec.project(support).mean(1), cec.project(query)])
    attended = F.scaled_dot_product_attention(cec.query(nodes), cec.key(nodes), cec.value(nodes))
    adapted = cec.norm(nodes + cec.output(attended))
    assert torch.allclose(
        cec.scores(query)[0], TEMPERATURE * F.cosine_similarity(adapted[:-1], adapted[-1:]), atol=1e-4
    )


@pytest.mark.parametrize("name", ["herding", "k-centre"])
def test_careful_selectors_cover_every_mode(name):
    with seeded(0):
        modes = 10 * torch.eye(5)
        stream = modes.repeat_interleave(200, 0) + 0.1 * torch.randn(1000, 5)
    selector = build(configure_component("selector", name, {}), 5, 0)
    for batch in stream.split(64):
        selector.observe(batch)
    assert sorted(selector.select().argmax(1).tolist()) == [0, 1, 2, 3, 4]


def test_the_random_selector_favours_no_part_of_the_stream():
    selector = build(configure_component("selector", "random", {}), 400, 0)
    for batch in torch.arange(10_000.0)[:, None].split(100):
        selector.observe(batch)
    assert selector.select().mean() == pytest.approx(5000, abs=400)


@pytest.mark.parametrize("mapper", ["cec", "meta", "nearest"])
def test_the_shipped_mappers_tell_unseen_games_apart(dell, mapper):
    five, everything = dell.json("eval", "mapper", *GAMES, "--mapper", mapper, "--threads", 1)["rows"]
    assert five["frames"]["5"]["value"] > 0.9 and everything["sessions"]["accuracy"]["value"] > 0.95
    assert five["sessions"]["missed_new"]["value"] < 0.3 and everything["sessions"]["missed_new"] is None


def test_table_1_fits_a_mapper_to_an_encoder_that_has_none(dell):
    rows = dell.json("eval", "mapper", *GAMES, "--encoder", "random", "--preset", "smoke", "--threads", 1)["rows"]
    assert rows[0]["frames"]["5"]["value"] > 0.8


def test_table_2_holds_baselines_and_the_papers_figures(dell):
    flags = ["eval", "games", "SpaceInvaders", *TINY, "--out", "table"]
    (row,) = dell.json(*flags)["games"]
    assert (row["published"], row["paper"]["random_encoder"]) == (427, 401)
    assert row["held_action"] > row["random_play"]
    assert None not in (row["paper_method"], row["random_encoder"]) and "Normalised median" in dell(*flags)
    rows = dell.json("eval", "mapper", *GAMES, "--agent", "table")["rows"]
    assert rows[-1]["trained_play"]["value"] > 0.8


def test_the_net_mean_is_the_score_times_the_share_of_frames_named_right():
    run = GameRun(seed=0, scores=[100, 300], learn_steps=1, learn_seconds=1, curve=[])
    accuracy = {"cec": {"Breakout": 0.75, "Pong": 0.1}, "meta": {"Breakout": 0.5}}
    assert game_row("Breakout", shipped_references()["Breakout"], {"trained": [run]}, 0, accuracy).net_mean == 150
