"""What a spec sets besides its games, and the limit on episodes."""

import json
from pathlib import Path

import pytest
from conftest import TINY
from invented import invent, invent_stream

import dellcli
from dellcli.benchmark.references import measure_minimum, shipped_references, with_human_maxima
from dellcli.envs.games import human_table

RULES = ("learn_steps", "episodes", "episode_steps", "switch")


def rules(**flags):
    return [*map(dellcli.plan_bench(spec="quick", **flags).config.get, RULES)]


def test_a_flag_comes_before_a_preset_and_that_before_the_spec():
    assert rules() == rules(method="paper") == [12_000, 8, 400, "first"]
    assert rules(preset="smoke") == [2048, 2, 400, "first"]
    assert rules(preset="smoke", episodes=3, switch="always") == [2048, 3, 400, "always"]


def test_a_stream_takes_the_specs_budget_and_plays_whole_episodes():
    run = dellcli.plan_bench(stream=True, spec="quick")
    assert (run.training.learn_steps, run.training.episode_steps, run.references) == (12_000, None, None)


def test_the_spec_transfer_has_lessons_from_nothing_unless_a_flag_says_otherwise():
    configs = [dellcli.plan_bench(spec="transfer", **flags).config for flags in ({}, {"baseline": False})]
    assert [(each["baseline"], each["checkpoints"]) for each in configs] == [(True, 4), (False, 0)]


@pytest.mark.parametrize("name, steps", [("quick", "12,000"), ("transfer", "48,000")])
def test_the_references_of_a_spec_suit_its_rules_and_can_be_measured_again(name, steps):
    references = dellcli.plan_bench(spec=name).references
    assert {(each.flaw(), each.max_source) for each in references.values()} == {(None, f"replay, {steps} steps")}
    assert measure_minimum("Breakout", 1, episode_steps=400) == references["Breakout"].with_maximum(None, None)


def test_atari_5_is_ranked_by_its_papers_predicted_median_in_which_every_game_counts(dell):
    """At 99% of a human it is 100 ** (the sum of the weights) - 1 percent. A game under random play adds nothing."""
    games = dellcli.plan_bench(spec="atari-5").schedule.sessions
    assert games == ["BattleZone", "DoubleDunk", "NameThisGame", "Phoenix", "Qbert"]
    scores = {game: 0.01 * human_table()[game]["random"] + 0.99 * human_table()[game]["human"] for game in games}
    invent("runs/all.json", "all", 0, scores, references=None)
    for game in games:
        invent(f"runs/{game}.json", game, 0, scores | {game: human_table()[game]["random"] - 1}, references=None)
    (group,) = dell.json("report", "runs")["groups"]
    found = {row["label"]: row["metrics"][group["headline"]]["mean"]["value"] for row in group["rows"]}
    assert list(found) == ["all", "DoubleDunk", "Qbert", "Phoenix", "NameThisGame", "BattleZone"]
    weights = [0, 0.0679, 0.0805, 0.1241, 0.3108, 0.3820]
    assert list(found.values()) == pytest.approx([(100 ** (0.9653 - each) - 1) / 100 for each in weights], rel=1e-3)
    assert json.loads(Path("runs/all.json").read_text())["metrics"]["atari_5_median"] == found["all"]
    (stream,) = dellcli.load_results(invent_stream("stream.json", "all", 0, scores)).runs["atari_5_median"]
    assert stream == found["all"]


def test_every_game_of_physical_counts(dell):
    """PPO's score in Centipede is within two deviations of random play, so a human's stands in."""
    games = dellcli.plan_bench(spec="physical").schedule.names
    invent("run.json", "mine", 0, dict.fromkeys(games, 12_017), references=None)
    normalised = dellcli.load_results("run.json").scores.set_index("game")["final_normalised"]
    assert normalised.notna().sum() == 8 and normalised["Centipede"] == 1
    assert "Centipede's maximum is a human's" in dell("report", "run.json")
    shipped = shipped_references()
    changed = {game for game, reference in with_human_maxima(shipped).items() if reference != shipped[game]}
    assert changed == {"Asteroids", "Centipede", "IceHockey", "Skiing", "Solaris"}


def test_a_run_takes_the_humans_maximum(dell):
    Path("spec.yaml").write_text("games: [Centipede]\ncycles: 1")
    report = dell.json(
        "bench", "--stream", "--spec", "spec.yaml", "--learn-steps", 256, "--visit-steps", 5, "--out", "run"
    )
    assert report["references"]["Centipede"]["max_reward"] == 12_017
    dell("report", "run", "--verify")


def test_no_lesson_from_nothing_is_paid_for_where_no_game_has_a_maximum(dell):
    assert "no game of this run has a usable maximum" in dell.refuses(
        "bench", "--spec", "freeway-modes", "--episode-steps", 9, "--baseline"
    )
    Path("modes.yaml").write_text("games: [Freeway-m1, Freeway-m2]\ncycles: 1")
    assert "dell calibrate" in dell.refuses("sweep", "--spec", "modes.yaml", "--baseline")
    assert not dellcli.plan_bench(spec="modes.yaml", transfer=True).config["baseline"]
    assert dellcli.plan_bench(spec="quick", transfer=True).config["baseline"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("episodes: 0", "episodes"), ("switch: never", "switch"), ("references: none.json", "none.json")],
)
def test_a_bad_setting_is_refused(dell, text, message):
    Path("spec.yaml").write_text(f"games: [Pong]\ncycles: 1\n{text}")
    assert message in dell.refuses("bench", "--spec", "spec.yaml", "--dry-run")


def test_cut_episodes_are_held_against_no_figure_for_whole_ones(dell):
    Path("specs").mkdir()
    Path("specs/cut.yaml").write_text("games: [Boxing]\ncycles: 1\nepisode_steps: 5")
    report = dell.json("bench", "--spec", "specs/cut.yaml", *TINY, "--matrix", "--out", "run")
    (game,) = report["games"]
    assert game["max_reward"] is game["human_normalised"] is None and game["min_deviation"] == 0
    assert sum(point["episodes"] for point in report["sessions"][0]["curve"]) == 2 * (256 // 5)
    assert "cut at 5 steps" in dell("report", "run") and "Human" not in dell("report", "run")

    flags = ["--spec", "specs/cut.yaml", "--method", "sprite", "--seeds", 2, *TINY[:-2], "--out", "specs/measured"]
    assert len(dell.json("calibrate", *flags)["games"]["Boxing"]["max_by_seed"]) == 2
    Path("specs/cut.yaml").write_text("games: [Boxing]\ncycles: 1\nepisode_steps: 5\nreferences: measured")
    assert dellcli.plan_bench(spec="specs/cut.yaml").references["Boxing"].max_source == "replay, 512 steps"
    assert "at most 5 steps" in dell.refuses("bench", "--spec", "specs/cut.yaml", "--episode-steps", 6)

    del report["config"]["episode_steps"]
    Path("run/report.json").write_text(json.dumps(report))
    assert "another limit" in dell.refuses("report", "run")
