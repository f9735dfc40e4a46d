import numpy as np
import pytest
import scipy

from dellcli.benchmark.statistics import (
    FEWEST_FOR_INTERVAL,
    FEWEST_FOR_VERDICT,
    difference_estimate,
    interquartile_mean,
    mean_estimate,
    performance_profile,
    probability_of_improvement,
    runs_needed,
    trimmed_mean,
    verdicts,
)

OURS = np.array(
    [[0.1, 0.9, 0.4, 0.0], [0.3, 1.4, 0.4, 0.2], [0.2, 0.7, 0.8, 0.0], [0.6, 1.1, 0.5, -0.1], [0.2, 0.8, 0.3, 0.0]]
)
THEIRS = np.array([[0.2, 0.5, 0.4, 0.0], [0.1, 0.9, 0.1, 0.0], [0.0, 0.6, 0.6, 0.3]])

# How to draw scores of each shape, and their true mean.
SHAPES = {
    "normal": (lambda rng, size: rng.normal(size=size), 0),
    "skewed": (lambda rng, size: rng.exponential(size=size), 1),
    "tied": (lambda rng, size: rng.binomial(3, 0.3, size).astype(float), 0.9),
    "two-peaked": (lambda rng, size: rng.integers(2, size=size) + rng.normal(0, 0.05, size), 0.5),
}
SHUFFLES = 259  # fewer than in use. A permutation test keeps its rate with any number, and only loses power


def at_most_one_in_twenty(faults):
    """Up to the chance of the simulation itself: a true rate of 5% fails this one time in 200."""
    return sum(faults) <= scipy.stats.binom.ppf(0.995, len(faults), 0.05)


def test_the_figures_are_those_that_rliable_gives_for_the_same_arrays():
    """From aggregate_iqm, probability_of_improvement and run_score_deviation in rliable 1.2.0."""
    assert interquartile_mean(OURS) == pytest.approx(0.38)
    assert interquartile_mean(OURS[:3, :3]) == pytest.approx(0.52)
    assert probability_of_improvement(OURS, THEIRS) == pytest.approx(0.65)
    assert performance_profile(OURS, np.array([0, 0.4, 1])).tolist() == pytest.approx([0.8, 0.4, 0.1])


@pytest.mark.parametrize("games", range(3, 12))
def test_no_one_game_carries_the_trimmed_mean(games):
    for outlier in (9.27, -9.27):
        assert trimmed_mean([outlier, *[0.2] * (games - 1)]) == pytest.approx(0.2)


def test_an_interval_worked_by_hand():
    """The deviation is 2, and the tables give 4.773 for Student's t with five degrees of freedom at 99.75%."""
    found = mean_estimate(np.array([0.0, 2, 3, 3, 4, 6]))
    margin = 4.773 * 2 / 6**0.5
    assert [found.low, found.value, found.high] == pytest.approx([3 - margin, 3, 3 + margin], abs=1e-3)
    assert (found.count, found.deviation) == (6, 2)


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_cover_the_true_mean_95_times_in_100(shape):
    draw, truth = SHAPES[shape]
    rng = np.random.default_rng(0)
    for seeds in (FEWEST_FOR_INTERVAL, 10):
        given = [found for scores in draw(rng, (1000, seeds)) if (found := mean_estimate(scores)).low is not None]
        assert len(given) > 950 and np.mean([found.low <= truth <= found.high for found in given]) >= 0.95
    gaps = [difference_estimate(*pair) for pair in draw(rng, (200, 2, FEWEST_FOR_INTERVAL))]
    assert np.mean([gap.low <= 0 <= gap.high for gap in gaps if gap.low is not None]) >= 0.95


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("methods", "seeds"), [(2, FEWEST_FOR_VERDICT), (10, FEWEST_FOR_VERDICT), (4, 12)])
def test_at_most_one_table_of_equal_methods_in_twenty_names_a_winner(shape, methods, seeds):
    tables = SHAPES[shape][0](np.random.default_rng(0), (1000, methods, seeds))
    assert at_most_one_in_twenty([bool(verdicts(table, SHUFFLES)) for table in tables])


@pytest.mark.parametrize("shape", SHAPES)
def test_a_method_that_is_really_better_does_not_part_the_equal_ones(shape):
    tables = SHAPES[shape][0](np.random.default_rng(0), (400, 5, 6))
    tables[:, 0] += 20
    found = [verdicts(table, SHUFFLES) for table in tables]
    assert at_most_one_in_twenty([any(winner != 0 for winner, _ in pairs) for pairs in found])
    assert np.mean([(0, 1) in pairs for pairs in found]) > 0.9


def test_five_seeds_rank_three_methods_that_lie_three_deviations_apart():
    tables = np.random.default_rng(0).normal(size=(100, 3, 5)) + [[6], [3], [0]]
    assert np.mean([verdicts(table, 999) == {(0, 1), (0, 2), (1, 2)} for table in tables]) > 0.9


def test_five_seeds_can_rank_twelve_methods():
    assert len(verdicts(np.random.default_rng(0).normal(size=(12, 5)) + 50 * np.arange(12)[:, None])) == 66


def test_few_seeds_and_no_spread_give_neither_verdict_nor_interval():
    scores = np.arange(8.0)
    assert verdicts([scores[:5] + 100, scores]) == {(0, 1)} and not verdicts([scores[:4] + 100, scores])
    assert mean_estimate(scores[:6]).low is not None and mean_estimate(scores[:5]).low is None
    steady = np.array([0.1 + 0.2, 0.3] * 4) + 100
    assert not verdicts([steady, scores])
    assert mean_estimate(steady).low is None and difference_estimate(steady, scores).low is None


def test_a_gap_of_one_deviation_needs_seventeen_seeds():
    """The usual table for two samples, at a power of 0.8."""
    scores = np.array([0.0, 1, 2])
    assert runs_needed(scores + 1, scores) == 17 < runs_needed(scores + 1, scores, rows=10)
    assert runs_needed(scores, scores) is None
