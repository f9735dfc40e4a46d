"""Ranking runs, but only those that met the same conditions."""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, Field

from dellcli.benchmark.records import GameResult, Report
from dellcli.benchmark.statistics import Estimate, interquartile_mean, t_interval
from dellcli.errors import DellError, suggest
from dellcli.reporting.labels import answers_to, entrant, label
from dellcli.reporting.paired import Comparison, Scores, compare
from dellcli.reporting.table import quoted
from dellcli.reporting.tables import MEANINGS, human_scale
from dellcli.storage import files
from dellcli.storage.files import Json

log = logging.getLogger(__name__)
T = TypeVar("T")


class Aggregates(BaseModel):
    mean: Estimate
    iqm: Estimate


class Row(BaseModel):
    label: str
    entrant: Json
    seeds: list[int]
    metrics: dict[str, Aggregates | None]
    ahead_of: list[str] = []  # the rows that it leads beyond noise
    runs: list[Report] = Field(exclude=True, repr=False)  # one for each seed

    def estimate(self, metric: str) -> Estimate | None:
        return found.mean if (found := self.metrics[metric]) else None

    def mean(self, metric: str) -> float | None:
        return found.value if (found := self.estimate(metric)) else None

    def final_scores(self) -> Scores:
        return {
            run.config.seed: [game.final_normalised for game in _by_name(run) if game.final_normalised is not None]
            for run in self.runs
        }


class Group(BaseModel):
    conditions: Json
    rows: list[Row]  # the best first
    gaps: list[Comparison]  # of each row over the next

    @property
    def games(self) -> list[GameResult]:
        """For their names and references, which all runs share."""
        return self.rows[0].runs[0].games

    def known(self, metrics: Iterable[str]) -> list[str]:
        return [metric for metric in metrics if any(row.metrics[metric] for row in self.rows)]


class Leaderboard(BaseModel):
    intervals: str = "95% Student's t over whole runs"
    groups: list[Group]
    comparisons: list[Comparison] = []

    def document(self) -> Json:
        return files.document("leaderboard", self.model_dump())


def conditions(report: Report) -> Json:
    config = report.config
    return {
        "protocol_version": report.protocol_version,
        "sessions": config.schedule.sessions,
        "references": {game.name: [game.min_reward, game.max_reward, game.excluded] for game in report.games},
        "overlap": report.overlap,
        "environment": config.fingerprints.get("environment source"),
        "hint_texts": {game.name: [game.type, game.description] for game in config.schedule.games if config.hints},
    } | config.model_dump(include={"learn_steps", "episodes", "switch", "hints"})


def leaderboard(reports: Sequence[Report], against: str | None = None) -> Leaderboard:
    groups = [_group(number, runs) for number, runs in enumerate(_grouped(reports, conditions), 1)]
    return Leaderboard(groups=groups, comparisons=[] if against is None else _comparisons(groups, against))


def _grouped(items: Iterable[T], key: Callable[[T], Json]) -> list[list[T]]:
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(json.dumps(key(item), sort_keys=True), []).append(item)
    return list(groups.values())


def _group(number: int, reports: list[Report]) -> Group:
    entries = _grouped(reports, entrant)
    entrants = [entrant(runs[0]) for runs in entries]
    rows = [_row(label(mine, entrants), runs) for mine, runs in zip(entrants, entries, strict=True)]
    rows.sort(key=lambda row: -(row.mean("final_TNMR") or 0))
    gaps = []
    for (place, upper), (lower_place, lower) in combinations(enumerate(rows), 2):
        gap = _compare(number, upper, lower)
        if lower_place == place + 1:
            gaps.append(gap)
        if gap.difference and gap.beyond_noise:
            # On the seeds that they share, the row that is ranked lower can be the better.
            winner, loser = (upper, lower) if gap.difference.sign > 0 else (lower, upper)
            winner.ahead_of.append(loser.label)
    return Group(conditions=conditions(reports[0]), rows=rows, gaps=gaps)


def _row(label: str, runs: list[Report]) -> Row:
    by_seed = {run.config.seed: run for run in runs}
    if len(by_seed) < len(runs):
        log.warning("Several runs of %s share a seed. Only the last of them counts.", quoted(label))
    runs = [by_seed[seed] for seed in sorted(by_seed)]
    scores = [_scores(run) for run in runs]
    metrics = {key: _estimates(np.array([each[key] for each in scores], float)) for key in scores[0]}
    return Row(label=label, entrant=entrant(runs[0]), seeds=sorted(by_seed), metrics=metrics, runs=runs)


def _by_name(run: Report) -> list[GameResult]:
    """Two specs may list the same games in different orders."""
    return sorted(run.games, key=lambda game: game.name)


def _scores(run: Report) -> dict[str, Sequence[float | None]]:
    """A metric that is a mean over games keeps its games apart, for the sake of the interquartile mean."""
    rewards = {game.name: mar for game, mar in zip(run.games, run.metrics.MAR, strict=True)}
    counted = [game for game in _by_name(run) if not game.excluded]
    humans = {game.name: score for game in run.games if (score := human_scale(game)) is not None}
    return {
        **{key: [getattr(run.metrics, key)] for key in MEANINGS},
        "final_TNMR": [game.final_normalised for game in counted],
        "TNMR": [game.normalise(rewards[game.name]) for game in counted],
        "human_normalised": list(humans.values()),
        "total_mb": [run.metrics.MS + run.metrics.BS / 1000],
        **{f"MAR {name}": [mar] for name, mar in rewards.items()},
        **{f"final_score {game.name}": [game.final_score] for game in run.games},
        **{f"human_normalised {game.name}": [humans.get(game.name)] for game in run.games},
    }


def _estimates(scores: np.ndarray) -> Aggregates | None:
    if not scores.size or np.isnan(scores).any():
        return None
    return Aggregates(mean=t_interval(scores), iqm=t_interval(scores, interquartile_mean))


def _compare(number: int, row: Row, against: Row) -> Comparison:
    return compare(number, row.label, row.final_scores(), against.label, against.final_scores())


def _comparisons(groups: list[Group], against: str) -> list[Comparison]:
    """Every row against the one that `against` names, in each group that has it."""
    baselines = [_named(group, against) for group in groups]
    if not any(baselines):
        labels = (row.label for group in groups for row in group.rows)
        raise DellError(f"--against: no run is of {quoted(against)}.{suggest(against, labels)}")
    home = next(group for group, baseline in zip(groups, baselines, strict=True) if baseline)
    found, apart = [], []
    for number, (group, baseline) in enumerate(zip(groups, baselines, strict=True), 1):
        if baseline:
            found += [_compare(number, row, baseline) for row in group.rows if row is not baseline]
        else:
            keys = [key for key, value in group.conditions.items() if value != home.conditions[key]]
            apart.append(f"Group {number} is not compared with {quoted(against)}: it differs in {', '.join(keys)}.")
    if not found:
        raise DellError(" ".join([f"No other method ran under the same conditions as {quoted(against)}.", *apart]))
    for line in apart:
        log.warning(line)
    return found


def _named(group: Group, name: str) -> Row | None:
    rows = [row for row in group.rows if row.label == name]
    rows = rows or [row for row in group.rows if answers_to(row.entrant, name)]
    if len(rows) > 1:
        choices = ", ".join(quoted(row.label) for row in rows)
        raise DellError(f"--against: {quoted(name)} fits several rows. Name one of them: {choices}.")
    return rows[0] if rows else None
