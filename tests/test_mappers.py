import pytest
import torch
from conftest import TINY
from torch.nn import functional as F

from dell_builtin.mappers.cec import TEMPERATURE, Cec
from dell_builtin.mappers.span import SpanCec
from dell_builtin.options import CecOptions
from dellcli.benchmark.references import shipped_references
from dellcli.experiments.eval_games import game_row
from dellcli.experiments.records import GameRun
from dellcli.registry.components import build, configure_component
from dellcli.runtime.compute import seeded
from dellcli.training.mapper import FRAMES, OPENINGS, Embedded, fit_mapper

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


@torch.no_grad()
def test_a_blend_of_the_support_is_familiar_to_the_span_and_not_to_plain_cec():
    support = torch.eye(8)[None, :2]
    blend, stranger = torch.tensor([[1.0, 1, 0, 0, 0, 0, 0, 0], [1, 0, 1, 0, 0, 0, 0, 0]])
    leads = []
    for mapper in (Cec(CecOptions(), 8), SpanCec(CecOptions(), 8)):
        mapper.whiten = torch.nn.Identity()
        mapper.adapt(support)
        leads.append(float(-mapper.familiarity(torch.stack([blend, stranger]), 0).diff()))
    assert leads[0] == pytest.approx(0, abs=1e-6) and leads[1] > 0.5


def test_held_out_games_do_not_move_the_threshold_but_give_its_error_rates():
    """Game 1 is the held-out one. Its openings are made unlike one another, so it is never recognised."""
    with seeded(0):
        games = 10 * torch.eye(16)[:8, None, None]
        frames, openings = games + torch.randn(8, 4, FRAMES, 16) / 9, games + torch.randn(8, OPENINGS, 16, 16) / 9
    strange = openings.clone()
    strange[1, range(OPENINGS), :, range(8, 8 + OPENINGS)] = 99
    usual, other = (
        fit_mapper(configure_component("mapper", "nearest", {}), Embedded(frames, frames[:, 0], each), 1, 0)[1]
        for each in (openings, strange)
    )
    assert usual["threshold"] == other["threshold"] and (usual["false_unknown"], other["false_unknown"]) == (0, 1)


def test_two_games_are_enough_to_fit_a_threshold():
    with seeded(0):
        games = 10 * torch.eye(16)[:2, None, None]
        frames, openings = games + torch.randn(2, 4, FRAMES, 16) / 9, games + torch.randn(2, OPENINGS, 16, 16) / 9
    config = configure_component("mapper", "nearest", {})
    figures = fit_mapper(config, Embedded(frames, frames[:, 0], openings), 1, 0)[1]
    assert figures["missed_new"] == figures["false_unknown"] == 0


def test_the_threshold_suits_games_that_the_mapper_was_not_trained_on():
    """Whitening blows up the ways in which a game varies, if it has seen that game, and so lowers its familiarity."""
    with seeded(0):
        centres, axes = torch.randn(16, 1, 1, 256) + 1.5 * torch.randn(256), torch.randn(16, 1, 4, 256)
        centres[9] = centres[9].lerp(centres[1], 0.25)  # the two held-out games have something in common
        frames, openings = (centres + 0.4 * torch.randn(16, 4, count, 4) @ axes for count in (FRAMES, 16))
        frames += torch.randn(frames.shape) / 9
    config = configure_component("mapper", "cec", {})
    figures = fit_mapper(config, Embedded(frames, frames[:, 0], openings), 2, 0)[1]
    assert figures["missed_new"] == figures["false_unknown"] == 0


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


@pytest.mark.parametrize("mapper", ["cec", "cec-span", "meta", "nearest"])
def test_the_shipped_mappers_tell_unseen_games_apart(dell, mapper):
    five, everything = dell.json("eval", "mapper", *GAMES, "--mapper", mapper, "--threads", 1)["rows"]
    assert five["frames"]["5"]["value"] > 0.9 and everything["sessions"]["accuracy"]["value"] > 0.95
    assert five["sessions"]["missed_new"]["value"] < 0.3 and everything["sessions"]["missed_new"] is None


def test_table_1_fits_a_mapper_to_an_encoder_that_has_none(dell):
    rows = dell.json("eval", "mapper", *GAMES, "--encoder", "random", "--preset", "smoke", "--threads", 1)["rows"]
    assert rows[0]["frames"]["5"]["value"] > 0.8


@pytest.mark.slow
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
