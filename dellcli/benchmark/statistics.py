"""Aggregates and intervals, after Agarwal et al. (NeurIPS 2021)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import BaseModel

RESAMPLES = 2000


class Estimate(BaseModel):
    """A value with its 95% interval, if it has one."""

    value: float
    low: float | None = None
    high: float | None = None


def interquartile_mean(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean of what is left without the lowest and the highest quarter, each rounded down."""
    count = values.shape[axis]
    return np.sort(values, axis).take(range(count // 4, count - count // 4), axis).mean(axis)


def bootstrap(scores: np.ndarray, statistic: Callable[..., Any]) -> Estimate:
    """A statistic of (runs, games) scores and its 95% interval, resampling whole runs.

    One agent plays all the games of a lifelong run, so they are not independent. One run has no interval.
    """
    runs = len(scores)
    value = float(statistic(scores.ravel(), axis=-1))
    if runs < 2:
        return Estimate(value=value)
    drawn = np.random.default_rng(0).integers(runs, size=(RESAMPLES, runs))
    resampled = statistic(scores[drawn].reshape(RESAMPLES, -1), axis=-1)
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Estimate(value=value, low=low, high=high)
