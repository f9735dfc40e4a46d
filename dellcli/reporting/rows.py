"""One row of a comparison: an entrant's runs, one for each seed, and their aggregates."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from dellcli.benchmark.noise import Noise, noise
from dellcli.benchmark.records import GameResult, Report
from dellcli.benchmark.statistics import Estimate, interquartile_mean, mean_estimate
from dellcli.errors import DellError
from dellcli.reporting.finding import shown
from dellcli.reporting.labels import entrant
from dellcli.reporting.measures import human_scale, measured
from dellcli.reporting.table import quoted
from dellcli.storage.files import Json


class Aggregates(BaseModel):
    mean: Estimate
    iqm: Estimate  # without an interval


class Row(BaseModel):
    label: str
    entrant: Json
    seeds: list[int]
    metrics: dict[str, Aggregates | None]
    noise: Noise | None
    ahead_of: list[str] = []  # the rows that it leads beyond noise
    runs: list[Report] = Field(exclude=True, repr=False)  # one for each seed
    paths: list[Path] = Field(exclude=True, repr=False)

    def estimate(self, metric: str) -> Estimate | None:
        return found.mean if (found := self.metrics[metric]) else None

    def mean(self, metric: str) -> float | None:
        return found.value if (found := self.estimate(metric)) else None

    def values(self, metric: str) -> np.ndarray:
        """One from each run that has the metric."""
        return np.array([value for run in self.runs if (value := measured(run)[metric]) is not None], float)

    def by_game(self, key: str) -> np.ndarray:
        """(seeds, games) of a field of GameResult, over the games that have it."""
        table = [[getattr(game, key) for game in by_name(run)] for run in self.runs]
        return np.array([[value for value in line if value is not None] for line in table], float)


def make_row(label: str, reports: Mapping[Path, Report]) -> Row:
    seeds = sorted({run.config.seed for run in reports.values()})
    paths = [_one_run(label, seed, reports) for seed in seeds]
    runs = [reports[path] for path in paths]
    scores = list(map(_scores, runs))
    return Row(
        label=label,
        entrant=entrant(runs[0]).facts,
        seeds=seeds,
        metrics={key: _aggregates([each[key] for each in scores]) for key in scores[0]},
        noise=noise(runs),
        runs=runs,
        paths=paths,
    )


def _one_run(label: str, seed: int, reports: Mapping[Path, Report]) -> Path:
    """Copies and exact repeats count once, as the one that measured most. Runs that disagree are refused."""
    paths = [path for path, run in reports.items() if run.config.seed == seed]
    fullest = max(paths, key=lambda path: len(_played(reports[path])))
    for path in paths:
        if not _played(reports[path]).items() <= _played(reports[fullest]).items():
            raise DellError(
                f"{shown(fullest)} and {shown(path)} are both seed {seed} of {quoted(label)}, and their scores differ. "
                "Leave one of them out."
            )
    return fullest


def _played(run: Report) -> dict[tuple, list[float]]:
    """The scores of all its episodes, by where they were played."""
    return {
        **{("session", n): each.scores for n, each in enumerate(run.sessions)},
        **{("baseline", n): each.baseline.scores for n, each in enumerate(run.sessions) if each.baseline},
        **{("closing", each.game): each.scores for each in run.closing},
        **{("matrix", row.session, game): scores for row in run.matrix for game, scores in row.scores.items()},
    }


def by_name(run: Report) -> list[GameResult]:
    """Two specs may list the same games in different orders."""
    return sorted(run.games, key=lambda game: game.name)


def _scores(run: Report) -> dict[str, Sequence[float | None]]:
    """A metric that is a mean over games keeps its games apart, for the sake of the interquartile mean."""
    rewards = {game.name: mar for game, mar in zip(run.games, run.metrics.MAR, strict=True)}
    counted = [game for game in by_name(run) if not game.excluded]
    humans = {game.name: score for game in by_name(run) if (score := human_scale(game)) is not None}
    return {
        **{key: [value] for key, value in measured(run).items()},
        "final_TNMR": [game.final_normalised for game in counted],
        "TNMR": [game.normalise(rewards[game.name]) for game in counted],
        "human_normalised": list(humans.values()),
        **{f"MAR {name}": [mar] for name, mar in rewards.items()},
        **{f"final_score {game.name}": [game.final_score] for game in run.games},
        **{f"human_normalised {game.name}": [humans.get(game.name)] for game in run.games},
    }


def _aggregates(runs: list[Sequence[float | None]]) -> Aggregates | None:
    """Over the runs that have the metric. One agent plays all of a run's games, so a run is one observation."""
    scores = np.array([run for run in runs if run and None not in run], float)
    if not scores.size:
        return None
    return Aggregates(mean=mean_estimate(scores.mean(1)), iqm=Estimate(value=interquartile_mean(scores)))
