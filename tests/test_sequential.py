"""Adding seeds until there is a verdict."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from invented import invent
from test_statistics import SHAPES, at_most_one_in_twenty

import dellcli
from dellcli.benchmark.sequential import looks, sequential_verdicts
from dellcli.benchmark.statistics import verdicts
from dellcli.experiments import sweep

pytestmark = pytest.mark.fast

SHUFFLES = 399  # the fewest that can meet the first looks' shares, with two methods


@pytest.mark.parametrize("shape", SHAPES)
def test_equal_methods_are_seldom_parted_however_long_the_sweep_goes_on(shape):
    """A verdict, once given, stands. So the last look has all those of the earlier ones."""
    tables = SHAPES[shape][0](np.random.default_rng(0), (400, 2, 20))
    assert at_most_one_in_twenty([bool(sequential_verdicts(table, SHUFFLES)) for table in tables])


def test_the_usual_verdicts_would_not_survive_such_looks():
    tables = np.random.default_rng(0).normal(size=(400, 2, 20))
    verdicts_at = [[verdicts(table[:, :seeds], SHUFFLES) for seeds in (6, 9, 14, 20)] for table in tables]
    assert not at_most_one_in_twenty([any(found) for found in verdicts_at])


def test_six_seeds_rank_methods_that_lie_far_apart_and_more_seeds_take_no_verdict_back():
    table = np.random.default_rng(0).normal(size=(3, 9)) + [[10], [20], [0]]
    table[2, 6:] = 100
    assert sequential_verdicts(table[:, :6]) == sequential_verdicts(table) == {(1, 0), (1, 2), (0, 2)}
    assert not sequential_verdicts(table[:, :5])


@pytest.mark.parametrize(("methods", "first"), [(2, 6), (4, 6), (5, 7), (7, 7), (8, 8)])
def test_the_first_look_is_the_earliest_that_can_decide(methods, first):
    table = np.random.default_rng(0).normal(size=(methods, first)) + 100 * np.arange(methods)[:, None]
    assert min(looks(methods)) == first and sum(looks(methods).values()) <= 1 + 1e-9
    assert len(sequential_verdicts(table)) == methods * (methods - 1) // 2
    assert not sequential_verdicts(table[:, :-1])


def test_a_gap_of_one_deviation_is_found_three_times_in_four():
    tables = np.random.default_rng(0).normal(size=(300, 2, 20)) + [[1], [0]]
    assert np.mean([sequential_verdicts(table, SHUFFLES) == {(0, 1)} for table in tables]) > 0.72


@pytest.fixture
def swept(dell, monkeypatch):
    """Sweeps until it is decided, with invented runs whose methods have these means. Gives what the command prints."""

    def run(means, *flags):
        def invented_runs(runner, runs, jobs):
            for folder, flags in runs.items():
                invent(folder / "report.json", flags.method, flags.seed, {"A": means[flags.method] + flags.seed / 10})
                yield folder, None

        monkeypatch.setattr(sweep, "in_processes", invented_runs)
        monkeypatch.setattr(sweep, "ready", lambda run, threads: run)  # it only tries the agent
        return dell("sweep", "--method", ",".join(means), "--spec", "quick", "--until-decided", *flags)

    return run


def test_a_sweep_adds_seeds_only_to_the_methods_that_are_tied_and_says_how_it_ended(dell, swept):
    printed = swept({"sprite": 90, "ewc": 50, "finetune": 50.001}, "--seeds", "3,1", "--max-seeds", 10)
    (group,) = dell.json("report", "runs/sweep")["groups"]
    found = {row["entrant"]["method"]: (row["seeds"], len(row["ahead_of"])) for row in group["rows"]}
    nine = [1, *range(3, 11)]
    assert found == {"sprite": (nine[:6], 2), "finetune": (nine, 0), "ewc": (nine, 0)}
    assert group["sequential"] and not group["decided"]
    assert sweep.read_sweep(Path("runs/sweep/sweep.json")).decided is False
    assert "is ahead of “finetune" in printed
    for output in (printed, dell("report", "runs/sweep")):
        assert re.search("Not decided. Still tied: “finetune.*” and “ewc.*” at 9 seeds", output)


def test_five_methods_that_lie_far_apart_are_decided_in_the_first_round(swept):
    means = {"sprite": 90, "ewc": 70, "finetune": 50, "l2": 30, "redo": 10}
    found = json.loads(swept(means, "--max-seeds", 7, "--json"))
    assert (len(found["runs"]), found["decided"], found["verdicts"][-1]) == (5 * 7, True, "Every pair is decided.")


def test_copies_of_a_sweeps_reports_keep_the_sequential_test(dell, swept):
    """This gap passes the ordinary test at six seeds, and not the first look of the sequential one."""
    swept({"sprite": 50.33, "ewc": 50}, "--max-seeds", 6)
    Path("copies").mkdir()
    for path in Path("runs/sweep").glob("*/report.json"):
        shutil.copy(path, f"copies/{path.parent.name}.json")
    assert verdicts([np.arange(6) + 3.3, np.arange(6.0)])
    (group,) = dell.json("report", "copies")["groups"]
    assert group["sequential"] and not any(row["ahead_of"] for row in group["rows"])


@pytest.mark.parametrize(
    ("flags", "message"), [({"seeds": []}, "seeds is empty"), ({"grid": {"learner.lr": []}}, "no values")]
)
def test_a_sweep_of_nothing_is_refused(flags, message):
    with pytest.raises(dellcli.DellError, match=message):
        dellcli.sweep(**flags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--until-decided --max-seeds 6", "two methods"),
        ("--until-decided --max-seeds 6 --method sprite,paper", "--switch first"),
        ("--until-decided --max-seeds 5", "max_seeds"),
        ("--max-seeds 9", "--until-decided"),
        ("--until-decided --method sprite,ewc --switch first --episode-steps 50", "no game of this run has a usable"),
        ("--until-decided --max-seeds 6 --grid learner.lr=0.1,0.2,0.3,0.4,0.5", "Raise --max-seeds to 7"),
    ],
)
def test_a_sweep_that_could_not_be_decided_is_refused(dell, flags, message):
    assert message in dell.refuses("sweep", *flags.split())
