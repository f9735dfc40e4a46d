"""The default method and two rivals on the spec `transfer`."""

from pathlib import Path

from benchmarks.leaderboard import publish, sweep
from benchmarks.rivals._ranking import ranking, verdicts
from benchmarks.tables import paragraphs
from dellcli.storage.files import Json

SEEDS = {"sprite": 5, "finetune": 5, "ewc": 5}
USES = list(SEEDS)


def measure(folder: Path) -> Json:
    return publish(sweep(SEEDS, folder, specs=["transfer"]), "transfer", ["forward_transfer"])


def table(result: Json) -> str:
    metrics = {"forward_transfer": 2, "steps_to_match": 0, "revisit_gain": 2, "final_TNMR_trimmed": 2}
    return paragraphs(
        ranking(result, metrics), verdicts(result, "forward_transfer"), verdicts(result, "final_TNMR_trimmed")
    )
