import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dellcli.benchmark.statistics import (
    Estimate,
    bootstrap,
    interquartile_mean,
    performance_profile,
    probability_of_improvement,
    runs_needed,
    t_interval,
    t_quantile,
)
from dellcli.reporting.paired import compare

OURS = np.array(
    [[0.1, 0.9, 0.4, 0.0], [0.3, 1.4, 0.4, 0.2], [0.2, 0.7, 0.8, 0.0], [0.6, 1.1, 0.5, -0.1], [0.2, 0.8, 0.3, 0.0]]
)
THEIRS = np.array([[0.2, 0.5, 0.4, 0.0], [0.1, 0.9, 0.1, 0.0], [0.0, 0.6, 0.6, 0.3]])


def test_the_figures_are_those_that_rliable_gives_for_the_same_arrays():
    """From aggregate_iqm, probability_of_improvement and run_score_deviation in rliable 1.2.0."""
    assert interquartile_mean(OURS.ravel()) == pytest.approx(0.38)
    assert interquartile_mean(OURS[:3, :3].ravel()) == pytest.approx(0.52)
    assert probability_of_improvement(OURS, THEIRS) == pytest.approx(0.65)
    assert performance_profile(OURS, np.array([0, 0.4, 1])).tolist() == pytest.approx([0.8, 0.4, 0.1])


@pytest.mark.parametrize(("freedom", "tabled"), [(1, 12.706), (2, 4.303), (9, 2.262), (99, 1.984)])
def test_students_quantiles_are_those_of_the_tables(freedom, tabled):
    assert t_quantile(0.975, freedom) == pytest.approx(tabled, abs=1e-3)


def test_an_interval_over_three_runs_worked_by_hand():
    found, margin = t_interval(np.array([[0.0, 2], [2, 2], [1, 5]])), 4.303 / 3**0.5
    assert [found.low, found.value, found.high] == pytest.approx([2 - margin, 2, 2 + margin], abs=1e-3)


@pytest.mark.parametrize("interval", [t_interval, bootstrap])
def test_intervals_are_over_whole_runs(interval):
    """Each run is good at every game or at none, so more games must not narrow the interval."""
    runs = np.array([[0.0], [1.0], [2.0]])
    assert interval(runs.repeat(20, 1), np.mean) == interval(runs, np.mean)
    assert interval(np.array([[0.0, 10.0]] * 3), np.mean) == Estimate(value=5, low=5, high=5)
    assert interval(np.array([[0.0, 10.0]]), np.mean).low is None


@given(st.lists(st.integers(-100, 100), min_size=2, max_size=8))
def test_a_bootstrap_interval_holds_the_mean_and_stays_within_the_data(values):
    found = bootstrap(np.array(values, float)[:, None], np.mean)
    assert min(values) <= found.low <= found.value <= found.high <= max(values)


def test_equal_methods_are_told_apart_one_time_in_twenty():
    draws = np.random.default_rng(0).normal(size=(1000, 3, 4))
    assert np.mean([t_interval(each).sign != 0 for each in draws]) == pytest.approx(0.05, abs=0.02)


def test_a_gap_of_one_deviation_needs_ten_seeds():
    """The usual table for a paired t test, at a power of 0.8."""
    assert runs_needed(np.array([[0.0], [1.0], [2.0]])) == 10 and runs_needed(np.array([[-1.0], [1.0]])) is None


@pytest.mark.parametrize(
    ("ours", "words"),
    [
        ({0: [1.1], 1: [5.11], 2: [9.12], 7: [-50]}, "0.110 more than “b” over 3 shared seeds, which is beyond noise"),
        ({0: [1.0], 1: [6.0], 2: [11.0]}, "cannot tell them apart; about 10 seeds would"),
        ({0: [0.0]}, "one seed cannot tell"),
        ({8: [0.0]}, "share no seed"),
    ],
)
def test_a_comparison_pairs_the_shared_seeds(ours, words):
    assert words in compare(1, "a", ours, "b", {0: [1.0], 1: [5.0], 2: [9.0]}).sentence
