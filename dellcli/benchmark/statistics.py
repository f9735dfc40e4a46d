"""Aggregates, intervals and verdicts, as pure functions of arrays. The tests measure their error rates."""

import functools
import math
import zlib
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import scipy  # it loads scipy.stats, which is slow, on first use
from pydantic import BaseModel

FALSE_VERDICTS = 0.05  # the share of tables of equal methods that may name a winner
FEWEST_FOR_VERDICT = 5
SHUFFLES = 19_999

# Student's interval assumes normal scores. It takes its 99.5% width to cover 95% of the time on skewed ones.
T_LEVEL = 0.995
# Where half of all runs stall, five runs all stall or all succeed one time in 16, and no width makes up for that.
FEWEST_FOR_INTERVAL = 6

POWER = 0.8  # how often `runs_needed` runs show a difference that is there
MOST_RUNS = 100


class Estimate(BaseModel):
    """A value with its 95% interval, if it has one. A mean also has the count and the deviation of its terms."""

    value: float
    low: float | None = None
    high: float | None = None
    count: int | None = None
    deviation: float | None = None


def interquartile_mean(values: np.ndarray) -> float:
    """Of all the values together, as Agarwal et al. (NeurIPS 2021) define it."""
    return float(scipy.stats.trim_mean(values, 0.25, axis=None))


def trimmed_mean(values: Sequence[float]) -> float:
    """The interquartile mean, but of three values it is the middle one, so that none of them can carry it."""
    return float(np.median(values)) if len(values) == 3 else interquartile_mean(np.array(values))


def has_spread(values: np.ndarray) -> bool:
    """Beyond the rounding of floats."""
    return bool(np.ptp(values) > 1e-9 * np.abs(values).max())


def mean_estimate(values: np.ndarray) -> Estimate:
    """Of independent values, such as one from each run. Too few of them, or equal ones, give no interval."""
    found = Estimate(value=values.mean(), count=len(values))
    if len(values) > 1:
        found.deviation = float(values.std(ddof=1)) if has_spread(values) else 0.0
    if _earns_interval(values):
        error = values.std(ddof=1) / len(values) ** 0.5
        found.low, found.high = map(float, scipy.stats.t.interval(T_LEVEL, len(values) - 1, found.value, error))
    return found


def difference_estimate(ours: np.ndarray, theirs: np.ndarray) -> Estimate:
    """Of two means, with Welch's interval."""
    found = Estimate(value=ours.mean() - theirs.mean())
    if _earns_interval(ours) and _earns_interval(theirs):
        test = scipy.stats.ttest_ind(ours, theirs, equal_var=False)
        found.low, found.high = map(float, test.confidence_interval(T_LEVEL))
    return found


def _earns_interval(values: np.ndarray) -> bool:
    return len(values) >= FEWEST_FOR_INTERVAL and has_spread(values)


def verdicts(samples: Sequence[np.ndarray], shuffles: int = SHUFFLES) -> set[tuple[int, int]]:
    """The places of each winner and loser, such that the whole table holds a false pair at most one time in twenty.

    This is the step-down range test of Ryan, Einot, Gabriel and Welsch, with permutations in place of normal theory.
    The samples are put in order, and two of them differ only if every stretch that holds both is too wide for chance.
    """
    order = [place for place, sample in enumerate(samples) if len(sample) >= FEWEST_FOR_VERDICT]
    order.sort(key=lambda place: (samples[place].mean(), sorted(samples[place])), reverse=True)
    count = len(order)
    wide: set[tuple[int, int]] = set()
    for size in range(count, 1, -1):
        for first in range(count - size + 1):
            last = first + size - 1
            if (first > 0 and (first - 1, last) not in wide) or (last < count - 1 and (first, last + 1) not in wide):
                continue
            stretch = [samples[place] for place in order[first : last + 1]]
            if chance_of_range(stretch, shuffles) <= _level(size, count):
                wide.add((first, last))

    def stands_alone(pair: tuple[int, int]) -> bool:
        """Steady samples in the middle of a stretch would make its noisy ends look further apart than they are."""
        ends = [samples[place] for place in pair]
        return all(map(has_spread, ends)) and chance_of_range(ends, shuffles) <= _level(2, count)

    return set(filter(stands_alone, ((order[first], order[last]) for first, last in wide)))


def _level(size: int, count: int) -> float:
    """Several short stretches can be equal at once, so they share the table's allowance of false verdicts."""
    return FALSE_VERDICTS * (1 if size >= count - 1 else size / count)


def chance_of_range(samples: Sequence[np.ndarray], shuffles: int) -> float:
    """How often the highest and lowest mean lie as many standard errors apart when the runs are permuted."""
    pooled = np.concatenate([np.sort(sample) for sample in samples])
    sizes = [len(sample) for sample in samples]
    few = len(sizes) == 2 and math.comb(len(pooled), sizes[0]) <= shuffles
    permutations = _all_permutations(*sizes) if few else _random_permutations(pooled, shuffles)
    permuted = np.split(pooled[permutations], np.cumsum(sizes)[:-1])
    means = np.array([sample.mean(0) for sample in permuted])
    variances = np.array([sample.var(0, ddof=1) / len(sample) for sample in permuted])
    ends = np.array([means.argmax(0), means.argmin(0)])
    errors = np.sqrt(np.take_along_axis(variances, ends, 0).sum(0))
    ranges = np.ptp(means, axis=0) / np.maximum(errors, 1e-12)
    return float(np.mean(ranges >= ranges[0] * (1 - 1e-9)))


@functools.cache
def _all_permutations(first: int, second: int) -> np.ndarray:
    """Every way to split the runs into two samples, as (runs, permutations) indices. The first moves no run."""
    runs = range(first + second)
    splits = [[*chosen, *(run for run in runs if run not in chosen)] for chosen in combinations(runs, first)]
    return np.array(splits).T


def _random_permutations(pooled: np.ndarray, shuffles: int) -> np.ndarray:
    """Random ones, in the same form. The scores seed them, since one fixed draw would have an error rate of its own."""
    rng = np.random.default_rng(zlib.crc32(np.sort(pooled).tobytes()))
    permutations = np.tile(np.arange(len(pooled))[:, None], shuffles + 1)
    permutations[:, 1:] = rng.permuted(permutations[:, 1:], axis=0)
    return permutations


def chance_of_paired_gap(differences: np.ndarray) -> float:
    """How often the mean is as far from zero when each pair may as well have been the other way round."""
    if len(differences) < 2:
        return 1.0
    test = scipy.stats.permutation_test(
        [differences], np.mean, permutation_type="samples", n_resamples=SHUFFLES, random_state=0
    )
    return float(test.pvalue)


def runs_needed(ours: np.ndarray, theirs: np.ndarray, rows: int = 2) -> int | None:
    """Roughly how many runs of each would show this gap, in a table of so many rows. None is more than MOST_RUNS."""
    gap = abs(ours.mean() - theirs.mean())
    spread = (ours.var(ddof=1) + theirs.var(ddof=1)) ** 0.5
    runs = np.arange(max(min(len(ours), len(theirs)) + 1, FEWEST_FOR_VERDICT), MOST_RUNS + 1)
    level = FALSE_VERDICTS / math.comb(rows, 2)
    quantiles = scipy.stats.t.ppf([[1 - level / 2], [POWER]], 2 * runs - 2)
    enough = runs[gap * runs**0.5 > spread * quantiles.sum(0)]
    return int(enough[0]) if len(enough) else None


def probability_of_improvement(ours: np.ndarray, theirs: np.ndarray) -> float | None:
    """How often one of our runs beats one of theirs on the same game, from (runs, games) arrays. A tie counts half.

    NaN stands for a score that is missing.
    """
    signs = np.sign(ours[:, None] - theirs[None])
    return None if np.isnan(signs).all() else float(np.nanmean(signs) + 1) / 2


def pareto_front(points: Mapping[str, tuple[float, float]]) -> list[str]:
    """Of named costs and scores: those that no other is as cheap as and as good as, unless it is equal. By cost."""

    def beats(one: tuple[float, float], other: tuple[float, float]) -> bool:
        return one != other and one[0] <= other[0] and one[1] >= other[1]

    unbeaten = [name for name, point in points.items() if not any(beats(each, point) for each in points.values())]
    return sorted(unbeaten, key=points.__getitem__)


def performance_profile(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The share of all scores that is above each threshold."""
    return (scores.ravel() > thresholds[:, None]).mean(1)
