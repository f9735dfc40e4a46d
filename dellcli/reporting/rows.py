"""One row of a comparison: the runs of one setup, one for each seed, and their aggregates."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from dellcli.benchmark.noise import Noise, noise
from dellcli.benchmark.records import Report
from dellcli.benchmark.reports import AnyReport, played_scores
from dellcli.benchmark.statistics import Estimate, interquartile_mean, mean_estimate
from dellcli.benchmark.stream_records import StreamReport
from dellcli.errors import DellError
from dellcli.reporting.finding import shown
from dellcli.reporting.labels import setup_of
from dellcli.reporting.measures import GameScore, game_scores, measured
from dellcli.reporting.table import quoted
from dellcli.storage.files import Json


class Aggregates(BaseModel):
    mean: Estimate
    iqm: Estimate  # without an interval


class Row(BaseModel):
    label: str
    setup: Json = Field(serialization_alias="entrant")
    seeds: list[int]
    metrics: dict[str, Aggregates | None]
    noise: Noise | None
    ahead_of: list[str] = []  # the rows that it leads beyond noise
    runs: list[AnyReport] = Field(exclude=True, repr=False)  # one for each seed, and all of one kind
    paths: list[Path] = Field(exclude=True, repr=False)

    @property
    def session_runs(self) -> list[Report]:
        return [run for run in self.runs if isinstance(run, Report)]

    @property
    def streams(self) -> list[StreamReport]:
        return [run for run in self.runs if isinstance(run, StreamReport)]

    def estimate(self, metric: str) -> Estimate | None:
        return found.mean if (found := self.metrics.get(metric)) else None

    def mean(self, metric: str) -> float | None:
        return found.value if (found := self.estimate(metric)) else None

    def values(self, metric: str) -> np.ndarray:
        """One from each run that has the metric."""
        return np.array([value for run in self.runs if (value := measured(run).get(metric)) is not None], float)

    def by_game(self, key: str) -> np.ndarray:
        """(seeds, games) of a field of GameScore, with NaN where a run lacks it."""
        return np.array([[getattr(game, key) for game in _by_name(run)] for run in self.runs], float)


def make_row(label: str, reports: Mapping[Path, AnyReport]) -> Row:
    seeds = sorted({run.config.seed for run in reports.values()})
    paths = [_one_run(label, seed, reports) for seed in seeds]
    runs = [reports[path] for path in paths]
    scores = list(map(_scores, runs))
    return Row(
        label=label,
        setup=setup_of(runs[0]).facts,
        seeds=seeds,
        metrics={key: _aggregates([each[key] for each in scores]) for key in scores[0]},
        noise=noise([run for run in runs if isinstance(run, Report)]),
        runs=runs,
        paths=paths,
    )


def _one_run(label: str, seed: int, reports: Mapping[Path, AnyReport]) -> Path:
    """Copies and exact repeats count once, as the one that measured most. Runs that disagree are refused."""
    paths = [path for path, run in reports.items() if run.config.seed == seed]
    fullest = max(paths, key=lambda path: len(played_scores(reports[path])))
    for path in paths:
        if not played_scores(reports[path]).items() <= played_scores(reports[fullest]).items():
            raise DellError(
                f"{shown(fullest)} and {shown(path)} are both seed {seed} of {quoted(label)}, and their scores differ. "
                "Leave one of them out."
            )
    return fullest


def _by_name(run: AnyReport) -> list[GameScore]:
    """Its games in alphabetical order, since two specs may list the same ones in different orders."""
    return sorted(game_scores(run), key=lambda game: game.name)


def _scores(run: AnyReport) -> dict[str, Sequence[float | None]]:
    """Its value of every metric. A mean over games keeps its games apart, for the sake of the interquartile mean."""
    scores: dict[str, Sequence[float | None]] = {key: [value] for key, value in measured(run).items()}
    scores["human_normalised"] = [game.human_normalised for game in _by_name(run) if game.has_human_score]
    if isinstance(run, Report):
        rewards = {game.name: mar for game, mar in zip(run.games, run.metrics.MAR, strict=True)}
        counted = sorted((game for game in run.games if not game.excluded), key=lambda game: game.name)
        scores["final_TNMR"] = [game.final_normalised for game in counted]
        scores["TNMR"] = [game.normalise(rewards[game.name]) for game in counted]
        scores |= {f"MAR {name}": [mar] for name, mar in rewards.items()}
    scores |= {f"final_score {game.name}": [game.final_score] for game in game_scores(run)}
    return scores | {f"human_normalised {game.name}": [game.human_normalised] for game in game_scores(run)}


def _aggregates(runs: list[Sequence[float | None]]) -> Aggregates | None:
    """Over the runs that have the metric. One agent plays all of a run's games, so a run is one observation."""
    scores = np.array([run for run in runs if run and None not in run], float)
    if not scores.size:
        return None
    return Aggregates(mean=mean_estimate(scores.mean(1)), iqm=Estimate(value=interquartile_mean(scores)))
