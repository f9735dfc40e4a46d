"""Adding seeds until there is a verdict."""

import numpy as np
import pytest
from invented import invent
from test_statistics import SHAPES, at_most_one_in_twenty

from dellcli.benchmark.sequential import sequential_verdicts
from dellcli.benchmark.statistics import verdicts
from dellcli.experiments import sweep

SHUFFLES = 399  # the fewest that can meet the first looks' shares, with two methods


@pytest.mark.parametrize("shape", SHAPES)
def test_equal_methods_are_seldom_parted_however_long_the_sweep_goes_on(shape):
    """A verdict, once given, stands. So the last look has all those of the earlier ones."""
    tables = SHAPES[shape][0](np.random.default_rng(0), (400, 2, 20))
    assert at_most_one_in_twenty([bool(sequential_verdicts(table, SHUFFLES)) for table in tables])


def test_the_usual_verdicts_would_not_survive_such_looks():
    tables = np.random.default_rng(0).normal(size=(400, 2, 20))
    looks = [[verdicts(table[:, :seeds], SHUFFLES) for seeds in (6, 9, 14, 20)] for table in tables]
    assert not at_most_one_in_twenty([any(found) for found in looks])


def test_six_seeds_rank_methods_that_lie_far_apart_and_more_seeds_take_no_verdict_back():
    table = np.random.default_rng(0).normal(size=(3, 9)) + [[10], [20], [0]]
    table[2, 6:] = 100
    assert sequential_verdicts(table[:, :6]) == sequential_verdicts(table) == {(1, 0), (1, 2), (0, 2)}
    assert not sequential_verdicts(table[:, :5])


def test_a_sweep_adds_seeds_only_to_the_methods_that_are_tied(dell, monkeypatch):
    means = {"sprite": 90, "ewc": 50, "finetune": 50.001}

    def invented_runs(runner, runs, jobs):
        for folder, flags in runs.items():
            invent(folder / "report.json", flags.method, flags.seed, {"A": means[flags.method] + flags.seed / 10})
            yield folder, None

    monkeypatch.setattr(sweep, "in_processes", invented_runs)
    dell(
        "sweep", "--method", ",".join(means), "--spec", "quick", "--seeds", "3,1", "--until-decided", "--max-seeds", 10
    )
    (group,) = dell.json("report", "runs/sweep")["groups"]
    found = {row["entrant"]["method"]: (row["seeds"], len(row["ahead_of"])) for row in group["rows"]}
    nine = [1, *range(3, 11)]
    assert found == {"sprite": (nine[:6], 2), "finetune": (nine, 0), "ewc": (nine, 0)}
    assert group["sequential"] and "until it was decided" in dell("report", "runs/sweep")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--until-decided --max-seeds 6", "two methods"),
        ("--until-decided --max-seeds 6 --method sprite,paper", "--switch first"),
        ("--until-decided --max-seeds 5", "max_seeds"),
        ("--max-seeds 9", "--until-decided"),
    ],
)
def test_a_sweep_that_could_not_be_decided_is_refused(dell, flags, message):
    assert message in dell.refuses("sweep", *flags.split())
