"""Aggregates and intervals, after Agarwal et al. (NeurIPS 2021)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dellcli.files import Json

RESAMPLES = 2000


def interquartile_mean(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean of what is left without the lowest and the highest quarter, each rounded down."""
    count = values.shape[axis]
    return np.sort(values, axis).take(range(count // 4, count - count // 4), axis).mean(axis)


def bootstrap(scores: np.ndarray, statistic: Callable[..., Any]) -> Json:
    """A statistic of (runs, strata) scores and its 95% interval, resampling runs within each stratum.

    One run has no interval.
    """
    runs, strata = scores.shape
    value = float(statistic(scores.ravel(), axis=-1))
    if runs < 2:
        return {"value": value, "low": None, "high": None}
    drawn = np.random.default_rng(0).integers(runs, size=(RESAMPLES, runs, strata))
    resampled = statistic(scores[drawn, np.arange(strata)].reshape(RESAMPLES, -1), axis=-1)
    low, high = np.percentile(resampled, [2.5, 97.5])
    return {"value": value, "low": float(low), "high": float(high)}
