"""Each metric in words, and its value in one run."""

from typing import NamedTuple

from dellcli.benchmark.metrics import mean, plasticity_ratio, trimmed_score
from dellcli.benchmark.records import GameResult, Report
from dellcli.benchmark.references import human_normalised

HIGHER, LOWER, NEITHER = 1, -1, 0


class Measure(NamedTuple):
    heading: str  # in print, with its unit
    meaning: str
    better: int


MEASURES = {
    "final_TNMR_trimmed": Measure(
        "Trimmed score", "normalised closing score, without the best and worst games", HIGHER
    ),
    "final_TNMR": Measure("Mean score", "mean normalised score in the closing pass", HIGHER),
    "final_TNMR_median": Measure("Median score", "its median over games", HIGHER),
    "TNMR": Measure("Score in sessions", "mean normalised MAR", HIGHER),
    "human_normalised": Measure("Human-normalised score", "mean closing score, where 1 is a human", HIGHER),
    "forgetting": Measure("Forgetting", "normalised drop since learning", LOWER),
    "identification_accuracy": Measure("Revisits recognised (share)", "revisits that got the right policy", HIGHER),
    "missed_new": Measure("New games missed (share)", "unlearned games taken for known ones", LOWER),
    "false_unknown": Measure("Known games missed (share)", "learned games taken for new ones", LOWER),
    "forward_transfer": Measure("Forward transfer", "gain in area under the learning curve", HIGHER),
    "plasticity_ratio": Measure("Plasticity ratio", "a lesson's gain over that of one from nothing", HIGHER),
    "backward_transfer": Measure("Backward transfer", "normalised change since a game's last lesson", HIGHER),
    "isolated_forgetting": Measure("Isolated forgetting", "relative drop caused by one later lesson", LOWER),
    "zero_shot_transfer": Measure("Zero-shot transfer", "relative gain caused by one earlier lesson", HIGHER),
    "MS": Measure("Model size (MB)", "model size, MB", LOWER),
    "MG": Measure("Model growth (%)", "model growth per switch, %", LOWER),
    "MG_kb": Measure("Model growth (KB)", "model growth per switch, KB", LOWER),
    "BS": Measure("Buffer size (KB)", "buffer size, KB", LOWER),
    "BG": Measure("Buffer growth (%)", "buffer growth per switch, %", LOWER),
    "BG_kb": Measure("Buffer growth (KB)", "buffer growth per switch, KB", LOWER),
    "total_mb": Measure("Total size (MB)", "model and buffer together, MB", LOWER),
    "MI": Measure("Inference (ms)", "inference time, ms", LOWER),
    "LS": Measure("Lessons", "learn switches", NEITHER),
    "learn_steps": Measure("Learning (steps)", "steps spent learning", NEITHER),
    "probe_steps": Measure("Probes (steps)", "steps spent in probes", NEITHER),
    "learn_seconds": Measure("Learning (s)", "time spent learning", LOWER),
    "peak_mb": Measure("Peak memory (MB)", "most memory held in a lesson, MB", LOWER),
}


def measured(run: Report) -> dict[str, float | None]:
    """Every one of MEASURES. Those that reports do not state, or that older ones did not, come from the log."""
    values = run.metrics.model_dump() | {
        "final_TNMR_trimmed": trimmed_score(run.games),
        "plasticity_ratio": plasticity_ratio(run, run.games),
        "human_normalised": mean(map(human_scale, run.games)),
        "total_mb": run.metrics.MS + run.metrics.BS / 1000,
    }
    return {key: values[key] for key in MEASURES}


def human_scale(game: GameResult) -> float | None:
    """The final score, human-normalised. Older reports do not state it."""
    stated = game.human_normalised
    return human_normalised(game.name, game.final_score, game.episode_steps) if stated is None else stated
