"""Each metric in words, and the values of one run in a form that both kinds of run share."""

from typing import NamedTuple

from dellcli.benchmark.atari_5 import is_atari_5, predicted_median
from dellcli.benchmark.matrix import zero_shot_transfer
from dellcli.benchmark.metrics import games_taught, mean, normalised_matrix, plasticity_ratio, trimmed_score
from dellcli.benchmark.records import GameResult, Report
from dellcli.benchmark.references import Reference, human_normalised
from dellcli.benchmark.reports import AnyReport
from dellcli.benchmark.stream_records import PROMPT, STEP_MS
from dellcli.envs.games import human_table

HIGHER, LOWER, NEITHER = 1, -1, 0


class Measure(NamedTuple):
    heading: str  # in print, with its unit
    meaning: str
    better: int

    @property
    def phrase(self) -> str:
        """The heading, within a sentence."""
        return self.heading if self.heading.startswith("Atari") else self.heading.lower()


MEASURES = {
    "atari_5_median": Measure("Atari-5 median", "predicted median over 57 games, where 1 is a human", HIGHER),
    "final_TNMR_trimmed": Measure(
        "Trimmed score", "normalised closing score, without the best and worst games", HIGHER
    ),
    "last_cycle_score": Measure("Last cycle's score", "median normalised score in the games' last visits", HIGHER),
    "normalised_games": Measure("Games scored", "games that this median covers", NEITHER),
    "final_TNMR": Measure("Mean score", "mean normalised score in the closing pass", HIGHER),
    "final_TNMR_median": Measure("Median score", "its median over games", HIGHER),
    "TNMR": Measure("Score in sessions", "mean normalised MAR", HIGHER),
    "human_normalised": Measure("Human-normalised score", "mean final score, where 1 is a human", HIGHER),
    "forgetting": Measure("Forgetting", "normalised drop since learning", LOWER),
    "identification_accuracy": Measure("Revisits recognised (share)", "revisits that got the right policy", HIGHER),
    "missed_new": Measure("New games missed (share)", "unlearned games taken for known ones", LOWER),
    "false_unknown": Measure("Known games missed (share)", "learned games taken for new ones", LOWER),
    "forward_transfer": Measure("Forward transfer", "gain in area under the learning curve", HIGHER),
    "plasticity_ratio": Measure("Plasticity ratio", "a lesson's gain over that of one from nothing", HIGHER),
    "backward_transfer": Measure("Backward transfer", "normalised change since a game's last lesson", HIGHER),
    "isolated_forgetting": Measure("Isolated forgetting", "relative drop caused by one later lesson", LOWER),
    "zero_shot_transfer": Measure("Zero-shot transfer", "normalised gain caused by one earlier lesson", HIGHER),
    "changes": Measure("Changes of game", "changes of game", NEITHER),
    "noticed_promptly": Measure("Noticed promptly", f"changes noticed within {PROMPT} steps", HIGHER),
    "never_noticed": Measure("Never noticed", "changes never noticed", LOWER),
    "median_steps_to_notice": Measure("Steps to notice", "median steps to notice a change", LOWER),
    "false_changes": Measure("False changes", "turns to another task without a change of game", LOWER),
    "false_changes_per_100k_steps": Measure("False changes in 100,000 steps", "the same in 100,000 steps", LOWER),
    "second_looks": Measure("Second looks", "choices of task that a second look corrected", NEITHER),
    "visits_under_another_games_task": Measure(
        "Visits under a wrong task", "visits that ended under another game's task", LOWER
    ),
    "MS": Measure("Model size (MB)", "model size, MB", LOWER),
    "MG": Measure("Model growth (%)", "model growth per switch, %", LOWER),
    "MG_kb": Measure("Model growth (KB)", "model growth per switch, KB", LOWER),
    "BS": Measure("Buffer size (KB)", "buffer size, KB", LOWER),
    "BG": Measure("Buffer growth (%)", "buffer growth per switch, %", LOWER),
    "BG_kb": Measure("Buffer growth (KB)", "buffer growth per switch, KB", LOWER),
    "total_mb": Measure("Total size (MB)", "model and buffer together, MB", LOWER),
    "MI": Measure("Inference (ms)", "inference time, ms", LOWER),
    "worst_p99_ms": Measure("99th percentile step (ms)", "99th percentile of a step in the worst visit, ms", LOWER),
    "slowest_ms": Measure("Slowest step (ms)", "slowest step, ms", LOWER),
    "late_share": Measure("Late steps (share)", f"share of steps over {STEP_MS:.0f} ms", LOWER),
    "LS": Measure("Lessons", "learn switches", NEITHER),
    "learn_steps": Measure("Learning (steps)", "steps spent learning", NEITHER),
    "probe_steps": Measure("Probes (steps)", "steps spent in probes", NEITHER),
    "learn_seconds": Measure("Learning (s)", "time spent learning", LOWER),
    "peak_mb": Measure("Peak memory (MB)", "most memory held in a lesson, MB", LOWER),
}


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
    return {key: values[key] for key in MEASURES if key in values}
