"""A run's scores as series that can be laid over those of other seeds."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

import numpy as np

from dellcli.benchmark.records import Report
from dellcli.benchmark.statistics import mean_estimate
from dellcli.benchmark.stream_metrics import visit_score
from dellcli.benchmark.stream_records import StreamReport
from dellcli.benchmark.transfer import baseline_of
from dellcli.envs.budget import CURVE_POINTS
from dellcli.reporting import tidy
from dellcli.training.checkpoints import Checkpoint

LARGEST = 1e100  # of a logged number that is drawn. One that diverged further would overflow an axis

Series = dict[float, float]


class Point(NamedTuple):
    x: float
    mean: float
    lowest: float
    highest: float
    seeds: int


def band(runs: Iterable[Series]) -> list[Point]:
    """At each place, over the runs that have a value there."""
    values: dict[float, list[float]] = {}
    for series in runs:
        for x, value in series.items():
            values.setdefault(x, []).append(value)
    return [Point(x, fmean(found), min(found), max(found), len(found)) for x, found in sorted(values.items())]


def interval_band(runs: Sequence[Series]) -> list[Point]:
    """As `band`, but with the mean's 95% interval wherever there are runs enough for one."""
    points = []
    for point in band(runs):
        found = mean_estimate(np.array([series[point.x] for series in runs if point.x in series]))
        if found.low is not None and found.high is not None:
            point = point._replace(lowest=found.low, highest=found.high)
        points.append(point)
    return points


def checkpoint_curve(run: Report, session: int) -> Series:
    """Of that session's lesson. Sessions are counted from 1."""
    return _by_steps(run.sessions[session - 1].checkpoints)


def curve_from_nothing(run: Report, game: str) -> Series:
    baseline = baseline_of(run, game)
    return _by_steps(baseline.checkpoints if baseline else [])


def _by_steps(checkpoints: Sequence[Checkpoint]) -> Series:
    return {each.steps: fmean(each.scores) for each in checkpoints}


def learning_curve(run: Report, game: str) -> Series:
    """By steps, where an episode had ended. Each lesson takes one budget's width."""
    budget, series = run.config.learn_steps, Series()
    for number, lesson in enumerate(each for each in run.sessions if (each.game, each.mode) == (game, "learn")):
        for point in lesson.curve:
            if point.score is not None:
                # Learners with other numbers of environments reach the same mark a few steps apart.
                mark = number * CURVE_POINTS + math.ceil(point.steps * CURVE_POINTS / budget)
                series[mark * budget / CURVE_POINTS] = point.score
    return series


def learning_band(runs: Sequence[Report], game: str) -> list[Point]:
    """Wherever an episode of any run ended. Each of the others counts with its latest score of that lesson."""
    curves = [learning_curve(run, game) for run in runs]
    places = sorted({steps for curve in curves for steps in curve})
    return band(_held(curve, places, run.config.learn_steps) for curve, run in zip(curves, runs, strict=True))


def _held(curve: Series, places: Sequence[float], budget: int) -> Series:
    held = Series()
    for _, lesson in groupby(places, lambda steps: math.ceil(steps / budget)):
        height = None
        for steps in lesson:
            height = curve.get(steps, height)
            if height is not None:
                held[steps] = height
    return held


def score_history(run: Report, game: str) -> Series:
    """By the number of sessions done. A session without a lesson changes nothing."""
    scored = {0 if row.session is None else row.session + 1: fmean(row.scores[game]) for row in run.matrix}
    series = Series()
    for done in range(len(run.sessions) + 1):
        series[done] = scored[done] if done in scored else series[done - 1]
    return series


def visit_scores(run: StreamReport, game: str) -> Series:
    """The score of each visit to the game in which an episode ended, by the visit's number in the stream."""
    scores = {number: visit_score(visit) for number, visit in enumerate(run.visits, 1) if visit.game == game}
    return {number: score for number, score in scores.items() if score is not None}


def ratios(run: Report) -> Series:
    """Each lesson's plasticity ratio, by its session."""
    return {each["session"]: ratio for each in tidy.lessons(run) if (ratio := each["plasticity_ratio"]) is not None}


def logged_series(run: Report, taught: Sequence[int]) -> dict[str, Series]:
    """Each number in the diagnostics, by the lessons done among those of the sessions `taught`.

    It is averaged over each of a curve's steps, so that seeds line up. Entries without steps are spaced evenly.
    """
    found: dict[str, dict[float, list[float]]] = {}
    for session, group in groupby(tidy.diagnostics(run), lambda entry: entry["session"]):
        entries = list(group)
        for number, entry in enumerate(entries, 1):
            share = number / len(entries) if entry["steps"] is None else entry["steps"] / run.config.learn_steps
            mark = min(max(math.ceil(share * CURVE_POINTS), 1), CURVE_POINTS)
            place = taught.index(session) + mark / CURVE_POINTS
            for name, value in entry.items():
                if name not in tidy.PLACE and tidy.is_number(value) and abs(value) < LARGEST:
                    found.setdefault(name, {}).setdefault(place, []).append(value)
    return {name: {x: fmean(values) for x, values in points.items()} for name, points in found.items()}


def lessons(runs: Iterable[Report]) -> dict[int, str]:
    """The sessions in which any of the runs learned, counted from 1, with their games."""
    taught = {n: each.game for run in runs for n, each in enumerate(run.sessions, 1) if each.mode == "learn"}
    return dict(sorted(taught.items()))
