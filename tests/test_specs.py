"""What a spec sets besides its games, and the limit on episodes."""

import json
from pathlib import Path

import pytest
from conftest import TINY

import dellcli
from dellcli.benchmark.references import measure_minimum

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


def test_the_references_of_quick_suit_its_rules_and_can_be_measured_again():
    references = dellcli.plan_bench(spec="quick").references
    assert {(each.flaw(), each.max_source) for each in references.values()} == {(None, "replay, 12,000 steps")}
    assert measure_minimum("Breakout", 1, episode_steps=400) == references["Breakout"].with_maximum(None, None)


def test_atari_5_has_its_five_games():
    assert dellcli.plan_bench(spec="atari-5").schedule.sessions == [
        *("BattleZone", "DoubleDunk", "NameThisGame", "Phoenix", "Qbert")
    ]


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
