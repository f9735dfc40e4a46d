"""A comparison hides nothing, and claims no more than it knows."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from invented import invent, sweep_of

import dellcli
from dellcli.benchmark import references
from dellcli.benchmark.references import Reference
from dellcli.reporting import charts, export
from dellcli.reporting.finding import gather
from dellcli.reporting.leaderboard import leaderboard
from dellcli.reporting.style import canvas
from dellcli.storage import files

SPREAD = np.array([1.0, 5, 2, 8, 3, 6])


def rows_of(dell, *paths):
    (group,) = dell.json("report", *paths)["groups"]
    return {row["label"]: row for row in group["rows"]}


def group_of(path):
    return leaderboard(gather([Path(path)])).groups[0]


def test_crashed_and_unfinished_runs_are_named_in_every_output(dell, monkeypatch):
    invent("runs/mine-seed0/report.json", "mine", 0, {"A": 1}, maximum=None)
    for seed in (0, 1):
        config = {"command": "bench", "config": {"method": "mine", "seed": seed}}
        files.write_document(Path(f"runs/mine-seed{seed}/config.json"), "config", config)
    failed = [{"folder": f"elsewhere/mine-seed{seed}", "status": "failed", "error": "Out of memory"} for seed in (0, 2)]
    files.write_document(Path("runs/sweep.json"), "sweep", {"runs": failed})
    drawn = []
    monkeypatch.setattr(export, "saved", lambda figure, kind: drawn.append(figure.get_supxlabel()) or b"")
    outs = [Path(f"board.{kind}") for kind in ("html", "csv", "tex", "md", "json")]
    printed = dell("report", "runs", *(f"--out={out}" for out in outs), "--figures", "figures")
    written = [path.read_text() for path in (*outs, Path("figures/unfinished.csv"))]
    tidy = dellcli.load_results("runs").runs.query("status == 'unfinished'").to_csv()
    for output in (printed, *written, dell("report", "runs", "--verify"), tidy):
        assert "mine-seed1" in output and "mine-seed2" in output and "Out of memory" in output
    assert drawn and all("mine-seed1" in foot and "mine-seed2" in foot for foot in drawn)
    assert dell.json("report", *Path("runs").iterdir())["unfinished"] == [
        {"folder": "runs/mine-seed1", "method": "mine", "seed": 1, "error": None},
        {"folder": "runs/mine-seed2", "method": None, "seed": None, "error": "Out of memory"},
    ]
    assert "Unfinished: runs/mine-seed1" in dell.refuses("report", "runs/mine-seed1")


def test_a_seed_without_a_matrix_leaves_the_others_metrics_with_their_count(dell):
    sweep_of("mine", [10, 20], start=5)
    invent("runs/more.json", "mine", 2, dict.fromkeys("ABC", 30))
    found = rows_of(dell, "runs")["mine"]["metrics"]
    assert (found["zero_shot_transfer"]["mean"]["count"], found["final_TNMR"]["mean"]["count"]) == (2, 3)
    assert "0, 2 seeds" in dell("report", "runs")
    assert list(charts.matrix(group_of("runs")).panels) == ["mine, 2 of 3 seeds"]


def test_two_runs_of_one_seed_are_refused_unless_they_agree(dell):
    invent("a.json", "mine", 0, {"A": 40})
    invent("b.json", "mine", 0, {"A": 40}, start=0)
    for paths in (["a.json", "b.json"], ["b.json", "a.json"]):
        assert rows_of(dell, *paths)["mine"]["seeds"] == [0]
        assert len(dellcli.load_results(paths).matrix) == 2
    invent("c.json", "mine", 0, {"A": 26})
    assert "a.json and c.json are both seed 0" in dell.refuses("report", "c.json", "a.json")


def test_the_order_of_the_arguments_changes_nothing(dell):
    paths = [
        invent(f"{method}{steps}.json", method, 0, {"A": 1}, learn_steps=steps)
        for method in "xyz"
        for steps in (1000, 2000)
    ]
    assert dell("report", *paths, "--json") == dell("report", *reversed(paths), "--json")


@pytest.mark.parametrize(
    ("ours", "words"),
    [
        (SPREAD[:5] + 20, "0.196 more than “b” over 5 and 6 seeds, which is beyond noise"),
        (SPREAD[:2] + 20, "a verdict takes at least 5. About 5 seeds would"),
        (SPREAD[:1], "a verdict takes at least 5."),
        (SPREAD + SPREAD.std(ddof=1), "cannot tell them apart. About 17 seeds would"),
        (SPREAD, "the same as “b” over 6 seeds each, but these runs cannot tell them apart. Even 100"),
        ([50] * 6, "do not vary with the seed get no verdict"),
    ],
)
def test_a_verdict_in_words(dell, ours, words):
    sweep_of("a", ours)
    sweep_of("b", SPREAD)
    board = dell.json("report", "runs", "--against", "b")
    (found,) = board["comparisons"]
    ahead = any(row["ahead_of"] for row in board["groups"][0]["rows"])
    assert words in found["sentence"] and found["beyond_noise"] == ahead == ("beyond noise" in words)


def test_two_seeds_with_equal_differences_get_no_verdict_and_no_interval(dell):
    sweep_of("a", [20, 30])
    sweep_of("b", [10, 20])
    (gap,) = dell.json("report", "runs")["groups"][0]["gaps"]
    assert not gap["beyond_noise"] and gap["difference"]["low"] is None
    assert "0.250 ± 0.071" in dell("report", "runs")


def test_intervals_are_over_whole_runs(dell):
    """Each run is as good at one game as at another, so more games must not narrow the interval."""
    sweep_of("three", SPREAD)
    for seed, score in enumerate(SPREAD):
        invent(f"one/{seed}.json", "one", seed, {"A": score})
    one, three = (rows_of(dell, *each)[name]["metrics"] for name, *each in (("one", "one"), ("three", "runs")))
    assert one["final_TNMR"]["mean"]["low"] == pytest.approx(three["final_TNMR"]["mean"]["low"])


@pytest.mark.parametrize(("protocol", "order"), [(3, ["steady", "lucky"]), (2, ["lucky", "steady"])])
def test_one_game_does_not_carry_the_headline_and_its_maximum_is_flagged(dell, protocol, order):
    invent("lucky.json", "lucky", 0, {"A": 0, "B": 10, "C": 20, "D": 30, "Frostbite": 927}, protocol=protocol)
    invent("steady.json", "steady", 0, dict.fromkeys(["A", "B", "C", "D", "Frostbite"], 40), protocol=protocol)
    rows = rows_of(dell, ".")
    assert list(rows) == order and rows["lucky"]["metrics"]["final_TNMR_trimmed"]["mean"]["value"] == pytest.approx(0.2)
    assert "Frostbite's maximum is too low" in dell("report", ".") and "too low" not in dell("report", "steady.json")
    assert [game["weak_maximum"] for game in json.loads(Path("lucky.json").read_text())["games"]] == [False] * 4 + [
        True
    ]


def test_runs_without_a_normalised_game_are_still_compared(dell):
    sweep_of("a", [5, 6], maximum=None, start=0)
    sweep_of("b", [1, 2], maximum=None, start=0)
    printed = dell("report", "runs", "--against", "b")
    assert "not ranked" in printed and "5.500 ± 0.707" in printed and "final_TNMR " not in printed
    assert dell.json("report", "runs", "--against", "b")["comparisons"][0]["probability_of_improvement"] == 1
    assert [chart.name for chart in charts.charts(group_of("runs"))] == ["forgetting", "games", "history", "matrix"]


def test_a_variant_borrows_no_maximum_from_a_file_or_from_the_cache(dell, monkeypatch):
    lent = {"min_reward": 7, "min_deviation": 1, "min_episodes": 30, "idle_reward": 0, "max_reward": 892}
    lent["max_source"] = "published PPO, 10M steps (SLM Lab), for the default mode"
    own = lent | {"max_source": "ppo-e2e, 512 steps"}
    files.write_document(Path("held.json"), "references", {"games": {"A": lent, "B": own}})
    assert [each.max_reward for each in references.read_references(Path("held.json"), ["A", "B"]).values()] == [
        None,
        892,
    ]
    invent("old.json", "old", 0, {"A": 1}, protocol=2, references={"A": lent})
    assert "A is normalised by its default mode's maximum" in dell("report", "old.json")

    game = "SpaceInvaders-m3"
    monkeypatch.setenv("DELL_CACHE", "cache")
    cached = Path("cache/references") / f"{references.cache_name(game)}.json"
    files.write_document(cached, "references", {"games": {game: lent | {"max_reward": 5000}}})
    found = references.default_references([game], 1)[game]
    assert (found.min_reward, found.max_reward) == (7, None)
    monkeypatch.setattr(references, "measure_minimum", lambda game, threads, **_: Reference(**own))
    cached.write_text("{")
    assert references.default_references([game], 1)[game].max_source == own["max_source"]
    shutil.rmtree("cache")
    Path("cache").touch()
    assert references.default_references([game], 1)[game].max_source == own["max_source"]


def test_random_play_is_white_in_the_matrix_and_a_worse_score_is_red():
    invent("run.json", "mine", 0, {"Worse": -7, "Better": 50}, start=0)
    figure, axes = canvas()
    charts.matrix(group_of("run.json")).panels["mine"](axes)
    (mesh,) = axes.collections
    random_play, (worse, better), _ = mesh.to_rgba(mesh.get_array())[..., :3]
    assert random_play.min() > 0.95 and worse.argmax() == 0 and better.argmax() == 2
    assert [label.get_text() for label in mesh.colorbar.ax.get_yticklabels()] == ["worse", "random", "better"]


def test_a_score_has_one_shade_in_both_heat_maps_and_a_trifle_is_pale():
    """The run's own random play scored 30 by luck. The minimum is 0, with a deviation of 1."""
    invent("run.json", "mine", 0, {"A": 20, "B": 0.02}, start=30)
    invent("trifle/run.json", "mine", 1, {"C": 0.02})
    shades = []
    for chart in (
        charts.games(group_of("run.json")),
        charts.matrix(group_of("run.json")),
        charts.games(group_of("trifle")),
    ):
        _, axes = canvas()
        next(iter(chart.panels.values()))(axes)
        shades.append(axes.collections[0].get_array()[-1].tolist())
    assert shades[0] == shades[1] == pytest.approx([20 / 30, 0.02 / 30]) and shades[2] == [0.01]


def labelled(dell, **flags):
    """The label of a run with these flags, alone in its table."""
    config = dellcli.plan_bench(device="cpu", **flags).config
    parts = {key: value for key, value in config.items() if key not in ("method", "seed", "references", "episodes")}
    parts = {key: value for key, value in parts.items() if key not in ("alpha", "beta", "schedule")}
    return list(rows_of(dell, invent("run.json", config["method"], 0, {"A": 1}, **parts)))[0]


@pytest.mark.parametrize(
    ("flags", "label"),
    [
        ({}, "sprite"),
        ({"method": "paper"}, "paper"),
        ({"method": "ewc", "settings": {"ewc.strength": 7}}, "ewc (ewc.strength=7.0)"),
        ({"method": "ewc", "strategies": ["clear"]}, "ewc (strategy=ewc+clear)"),
        ({"method": "random", "encoder": "timm"}, "random (encoder=timm)"),
        (
            {"method": "random", "encoder": "timm", "settings": {"encoder.model": "resnet34"}},
            "random (encoder=timm, encoder.model=resnet34)",
        ),
        (
            {"method": "cec", "selector": "random", "settings": {"learner.lr": 0.5}},
            "cec (selector=random, learner.lr=0.5)",
        ),
    ],
)
def test_a_label_names_whatever_differs_from_its_method(dell, flags, label):
    assert labelled(dell, **flags) == label


def test_a_label_names_weights_of_ones_own(dell):
    weights = Path(__file__).parent / "formats" / "v1" / "weights"
    assert "encoder weights=" in labelled(dell, method="cec", mapper="nearest", pretrained=weights)


def test_behaviour_versions_and_edited_source_are_kept_apart(dell):
    def run(name, method, version, source, **behaviour):
        learner = {"kind": "learner", "name": "replay", "options": {}}
        behaviour |= {"learner:replay": version} if version else {}
        fingerprints = {"learner source": source}
        return invent(
            name, method, int(name[0]), {"A": 1}, learner=learner, behaviour=behaviour, fingerprints=fingerprints
        )

    run("0.json", "mine", None, "aa")
    run("1.json", "mine", 1, "aa")
    assert rows_of(dell, ".")["mine"]["seeds"] == [0, 1]
    edited = run("2.json", "mine", 1, "bb")
    assert set(rows_of(dell, "0.json", edited)) == {"mine (learner source=aa)", "mine (learner source=bb)"}
    assert set(rows_of(dell, "0.json", run("3.json", "mine", 2, "cc"), run("4.json", "yours", 2, "cc"))) == {
        "mine (learner behaviour=1)",
        "mine (learner behaviour=2)",
        "yours (learner behaviour=2)",
    }
    assert dell.json("report", "0.json", "3.json", "--against", "mine learner behaviour=2")["comparisons"]
    printed = dell("report", "0.json", run("5.json", "mine", 1, "aa", **{"environment:atari": 2}))
    assert "Group 2" in printed and "environment:atari behaviour 2" in printed


def test_the_csv_has_a_row_for_each_seed(dell):
    sweep_of("mine", [10, 30])
    dell("report", "runs", "--out", "board.csv")
    rows = list(csv.DictReader(Path("board.csv").read_text().splitlines()))
    assert [(row["method"], row["seed"], row["final_TNMR_trimmed"]) for row in rows] == [
        ("mine", "0", "0.1"),
        ("mine", "1", "0.3"),
    ]


@pytest.mark.parametrize(
    ("lessons", "share", "add"), [(0, 1, "episodes"), (5, 1 / 2, "episodes"), (15, 1 / 10, "seeds")]
)
def test_noise_is_split_between_episodes_and_lessons(dell, lessons, share, add):
    """The mean of four episodes has a deviation of 5, and a quarter of the time is not spent learning."""
    rng = np.random.default_rng(0)
    for seed in range(8):
        scores = {f"Game{n}": (rng.normal(50, lessons) + rng.normal(0, 10, 4)).tolist() for n in range(30)}
        invent(f"{seed}.json", "mine", seed, scores)
    found = rows_of(dell, ".")["mine"]["noise"]
    assert (found["episodes"], found["scoring_time"], found["add"]) == (pytest.approx(share, rel=0.2), 0.25, add)
