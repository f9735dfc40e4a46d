"""Each metric in words, with the direction in which it is better and what a run needs to have it."""

from typing import Literal, NamedTuple

from dellcli.benchmark.stream_records import PROMPT
from dellcli.errors import DellError, suggest
from dellcli.runtime.realtime import STEP_SECONDS

HIGHER, LOWER, NEITHER = 1, -1, 0

Need = Literal["maximum", "baseline", "checkpoints", "matrix", "revisit", "spread"]
"""What a run must have, for a metric to give a verdict. No run offers a spread to a metric that seeds do not move."""

NO_MAXIMUM = "no game of this run has a usable maximum. Measure them with `dell calibrate`, and pass --references."
LACKING: dict[Need, str] = {
    "maximum": NO_MAXIMUM,
    "baseline": "it needs lessons from nothing. Add --baseline, with two games or more.",
    "checkpoints": "it needs checkpoints. Leave out --checkpoints 0.",
    "matrix": "it needs the score matrix. Add --matrix.",
    "revisit": "no game is played again after its first lesson often enough. Add --cycles, and avoid --switch first.",
    "spread": "sizes hardly vary with the seed, so more seeds would decide nothing. Leave out --until-decided.",
}
SCALE: tuple[Need, ...] = ("maximum",)
SIZE: tuple[Need, ...] = ("spread",)


class Measure(NamedTuple):
    heading: str  # in print, with its unit
    meaning: str
    better: int
    needs: tuple[Need, ...] = ()

    @property
    def phrase(self) -> str:
        """The heading, within a sentence."""
        return self.heading if self.heading.startswith("Atari") else self.heading.lower()


MEASURES = {
    "atari_5_median": Measure("Atari-5 median", "predicted median over 57 games, where 1 is a human", HIGHER),
    "final_TNMR_trimmed": Measure(
        "Trimmed score", "normalised closing score, without the best and worst games", HIGHER, SCALE
    ),
    "last_cycle_score": Measure(
        "Last cycle's score", "median normalised score in the games' last visits", HIGHER, SCALE
    ),
    "normalised_games": Measure("Games scored", "games that this median covers", NEITHER),
    "final_TNMR": Measure("Mean score", "mean normalised score in the closing pass", HIGHER, SCALE),
    "final_TNMR_median": Measure("Median score", "its median over games", HIGHER, SCALE),
    "TNMR": Measure("Score in sessions", "mean normalised MAR", HIGHER, SCALE),
    "human_normalised": Measure("Human-normalised score", "mean final score, where 1 is a human", HIGHER),
    "forgetting": Measure("Forgetting", "normalised drop since learning", LOWER, SCALE),
    "identification_accuracy": Measure("Revisits recognised (share)", "revisits that got the right policy", HIGHER),
    "missed_new": Measure("New games missed (share)", "unlearned games taken for known ones", LOWER),
    "false_unknown": Measure("Known games missed (share)", "learned games taken for new ones", LOWER),
    "forward_transfer": Measure(
        "Forward transfer", "area gained over a lesson from nothing", HIGHER, ("maximum", "baseline", "checkpoints")
    ),
    "steps_to_match": Measure(
        "Steps to match", "steps to reach the final score from nothing", LOWER, ("baseline", "checkpoints")
    ),
    "revisit_gain": Measure(
        "Revisit gain", "normalised gain from a game's later lessons", HIGHER, ("maximum", "revisit")
    ),
    "plasticity_ratio": Measure(
        "Plasticity ratio", "a lesson's gain over that of one from nothing", HIGHER, ("baseline",)
    ),
    "backward_transfer": Measure(
        "Backward transfer", "normalised change since a game's last lesson", HIGHER, ("maximum", "matrix")
    ),
    "isolated_forgetting": Measure(
        "Isolated forgetting", "relative drop caused by one later lesson", LOWER, ("matrix",)
    ),
    "zero_shot_transfer": Measure(
        "Zero-shot transfer", "normalised gain caused by one earlier lesson", HIGHER, ("maximum", "matrix")
    ),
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
    "MS": Measure("Model size (MB)", "model size, MB", LOWER, SIZE),
    "MG": Measure("Model growth (%)", "model growth per switch, %", LOWER, SIZE),
    "MG_kb": Measure("Model growth (KB)", "model growth per switch, KB", LOWER, SIZE),
    "BS": Measure("Buffer size (KB)", "buffer size, KB", LOWER, SIZE),
    "BG": Measure("Buffer growth (%)", "buffer growth per switch, %", LOWER, SIZE),
    "BG_kb": Measure("Buffer growth (KB)", "buffer growth per switch, KB", LOWER, SIZE),
    "total_mb": Measure("Total size (MB)", "model and buffer together, MB", LOWER, SIZE),
    "MI": Measure("Inference (ms)", "inference time, ms", LOWER),
    "worst_p99_ms": Measure("99th percentile step (ms)", "99th percentile of a step in the worst visit, ms", LOWER),
    "slowest_ms": Measure("Slowest step (ms)", "slowest step, ms", LOWER),
    "late_share": Measure("Late steps (share)", f"share of steps over {1000 * STEP_SECONDS:.0f} ms", LOWER),
    "LS": Measure("Lessons", "learn switches", NEITHER),
    "learn_steps": Measure("Learning (steps)", "steps spent learning", NEITHER),
    "probe_steps": Measure("Probes (steps)", "steps spent in probes", NEITHER),
    "learn_seconds": Measure("Learning (s)", "time spent learning", LOWER),
    "peak_mb": Measure("Peak memory (MB)", "most memory held in a lesson, MB", LOWER),
}


def check_rankable(metric: str) -> None:
    rankable = [name for name, measure in MEASURES.items() if measure.better]
    if metric not in rankable:
        fault = f"neither more nor less {metric} is better" if metric in MEASURES else f"there is no metric '{metric}'"
        raise DellError(f"--metric: {fault}.{suggest(metric, rankable)} Choose from {', '.join(rankable)}.")
