"""The default method and its ten rivals on the spec `quick`."""

from pathlib import Path

from benchmarks.leaderboard import publish, sweep
from benchmarks.rivals._ranking import ranking, verdicts
from benchmarks.tables import paragraphs
from dellcli.storage.files import Json

MAIN = ("sprite", "ewc", "finetune")
OTHERS = ("l2", "clear", "packnet", "progressive", "progress-compress", "redo", "componet", "lora")
SEEDS = dict.fromkeys(MAIN, 5) | dict.fromkeys(OTHERS, 2)
USES = list(SEEDS)


def measure(folder: Path) -> Json:
    return publish(sweep(SEEDS, folder, specs=["quick"]), "quick")


def table(result: Json) -> str:
    metrics = {"final_TNMR_trimmed": 2, "forgetting": 2}
    return paragraphs(ranking(result, metrics), verdicts(result, "final_TNMR_trimmed"))
