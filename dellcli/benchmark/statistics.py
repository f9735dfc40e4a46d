"""Aggregates after Agarwal et al. (NeurIPS 2021) and their intervals, as pure functions of (runs, games) arrays."""

import functools
from collections.abc import Callable
from statistics import pstdev, stdev
from typing import Any

import numpy as np
from pydantic import BaseModel

RESAMPLES = 2000
POWER = 0.8  # how often `runs_needed` runs show a difference that is there
MOST_RUNS = 100


class Estimate(BaseModel):
    """A value with its 95% interval, if it has one."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def sign(self) -> int:
        """1 if the whole interval is above zero, -1 if it is below, and otherwise 0."""
        return 0 if self.low is None or self.high is None else (self.low > 0) - (self.high < 0)


def interquartile_mean(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean of what is left without the lowest and the highest quarter, each rounded down."""
    count = values.shape[axis]
    return np.sort(values, axis).take(range(count // 4, count - count // 4), axis).mean(axis)


def bootstrap(scores: np.ndarray, statistic: Callable[..., Any]) -> Estimate:
    """A statistic and its 95% percentile interval, resampling whole rows. With few rows it is too narrow."""
    runs = len(scores)
    value = float(statistic(scores.ravel(), axis=-1))
    if runs < 2:
        return Estimate(value=value)
    drawn = np.random.default_rng(0).integers(runs, size=(RESAMPLES, runs))
    resampled = statistic(scores[drawn].reshape(RESAMPLES, -1), axis=-1)
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Estimate(value=value, low=low, high=high)


def t_interval(scores: np.ndarray, statistic: Callable[..., Any] = np.mean) -> Estimate:
    """A statistic and its 95% Student's t interval over whole runs. One run has no interval.

    One agent plays all the games of a lifelong run, so they are not independent. The standard error is the
    jackknife's, which for the mean is the usual one.
    """
    runs = len(scores)
    value = float(statistic(scores.ravel()))
    if runs < 2:
        return Estimate(value=value)
    without = [float(statistic(np.delete(scores, run, 0).ravel())) for run in range(runs)]
    margin = t_quantile(0.975, runs - 1) * pstdev(without) * (runs - 1) ** 0.5
    return Estimate(value=value, low=value - margin, high=value + margin)


@functools.cache
def t_quantile(share: float, freedom: int) -> float:
    """For a share above a half. With t = sqrt(freedom) tan(angle), the density is cos(angle) ** (freedom - 1)."""
    edges = np.linspace(0, np.pi / 2, 20_001)
    area = np.cumsum(np.append(0, np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1)))
    return float(freedom**0.5 * np.tan(np.interp((2 * share - 1) * area[-1], area, edges)))


def runs_needed(differences: np.ndarray) -> int | None:
    """How many paired runs would show a difference of this mean and spread. None is more than MOST_RUNS."""
    size, spread = abs(differences.mean()), stdev(differences.mean(1).tolist())
    for runs in range(len(differences) + 1, MOST_RUNS + 1):
        if size * runs**0.5 > spread * (t_quantile(0.975, runs - 1) + t_quantile(POWER, runs - 1)):
            return runs
    return None


def probability_of_improvement(ours: np.ndarray, theirs: np.ndarray) -> float:
    """How often one of our runs beats one of theirs on the same game. A tie counts half."""
    return float(np.sign(ours[:, None] - theirs[None]).mean() + 1) / 2


def performance_profile(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The share of all scores that is above each threshold."""
    return (scores.ravel() > thresholds[:, None]).mean(1)
