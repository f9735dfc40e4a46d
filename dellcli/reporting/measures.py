"""The values of one run, in a form that both kinds of run share."""

from typing import NamedTuple

from dellcli.benchmark.atari_5 import is_atari_5, predicted_median
from dellcli.benchmark.matrix import zero_shot_transfer
from dellcli.benchmark.meanings import MEASURES
from dellcli.benchmark.metrics import (
    games_taught,
    mean,
    mean_revisit_gain,
    normalised_matrix,
    plasticity_ratio,
    trimmed_score,
)
from dellcli.benchmark.records import GameResult, Report
from dellcli.benchmark.references import Reference, human_normalised
from dellcli.benchmark.reports import AnyReport
from dellcli.benchmark.stream_metrics import stream_revisit_gain
from dellcli.envs.games import human_table


class GameScore(NamedTuple):
    """How a run ended in one game: in the closing pass, or in a stream's last visit to it."""

    name: str
    reference: Reference | None  # an early stream's report may not say
    final_score: float | None  # None if no episode ended in that visit
    final_normalised: float | None
    human_normalised: float | None

    @property
    def has_human_score(self) -> bool:
        """Whether a human's score is known for the game as it was played."""
        return self.human_normalised is not None or (self.final_score is None and self.name in human_table())

    @property
    def minimum(self) -> float | None:
        return self.reference.min_reward if self.reference else None

    @property
    def maximum(self) -> float | None:
        return self.reference.max_reward if self.reference else None


def game_scores(run: AnyReport) -> list[GameScore]:
    """In the order of the schedule's games."""
    if isinstance(run, Report):
        return [GameScore(game.name, game, game.final_score, game.final_normalised, _human(game)) for game in run.games]
    references = run.known_references()
    last = {visit.game: visit for visit in run.last_cycle}
    scores = []
    for game in run.config.schedule.names:
        score = last[game].score
        human = None if score is None else human_normalised(game, score)
        scores.append(GameScore(game, references.get(game), score, last[game].normalised, human))
    return scores


def _human(game: GameResult) -> float | None:
    """The final score, human-normalised. Older reports do not state it."""
    stated = game.human_normalised
    return human_normalised(game.name, game.final_score, game.episode_steps) if stated is None else stated


def headline(run: AnyReport) -> str:
    """The metric that ranks such runs and decides their verdicts."""
    if is_atari_5(run.config.schedule.names, run.config.episode_steps):
        return "atari_5_median"
    if not isinstance(run, Report):
        return "last_cycle_score"
    return "final_TNMR_trimmed" if run.protocol_version >= 3 else "final_TNMR"


def measured(run: AnyReport) -> dict[str, float | None]:
    """Those of MEASURES that its kind of run has. What some reports lack, or state by an older rule, is derived."""
    metrics = run.metrics
    games = game_scores(run)
    humans = [game.human_normalised for game in games if game.has_human_score]
    values = metrics.model_dump()
    values["human_normalised"] = None if None in humans else mean(humans)
    values["total_mb"] = None if metrics.MS is None or metrics.BS is None else metrics.MS + metrics.BS / 1000
    if headline(run) == "atari_5_median":
        values["atari_5_median"] = predicted_median({game.name: game.final_score for game in games}, None)
    else:
        values.pop("atari_5_median", None)
    if isinstance(run, Report):
        values["zero_shot_transfer"] = zero_shot_transfer(normalised_matrix(run, run.games), games_taught(run))
        values["final_TNMR_trimmed"] = trimmed_score(run.games)
        values["plasticity_ratio"] = plasticity_ratio(run, run.games)
        values["revisit_gain"] = mean_revisit_gain(run, run.games)
    else:
        values["revisit_gain"] = stream_revisit_gain(run, run.known_references(), run.config.learn_steps)
    return {key: values[key] for key in MEASURES if key in values}
