"""A stream of the games of Physical Atari: each is learned in one cycle, and practised in the next."""

from pathlib import Path
from statistics import fmean

import dellcli
from benchmarks.tables import markdown, number, paragraphs
from dellcli.storage.files import Json

USES = ["sprite"]
FLAGS = {"spec": "physical", "delay": 6, "cycles": 2, "learn_steps": 50_000, "seed": 1}


def measure(folder: Path) -> Json:
    return {"flags": FLAGS, "report": dellcli.bench(stream=True, threads=1, out=folder, **FLAGS)}


def table(result: Json) -> str:
    report, flags = result["report"], result["flags"]
    metrics = report["metrics"]
    rows = []
    for last in report["last_cycle"]:
        first = next(visit for visit in report["visits"] if visit["game"] == last["game"])
        points = [report["references"][last["game"]]["min_reward"], fmean(first["scores"]), last["score"]]
        rows.append([last["game"], *(number(each, 0) for each in points), number(last["normalised"])])
    rows.append(["The median, `last_cycle_score`", "", "", "", f"**{number(metrics['last_cycle_score'])}**"])
    return paragraphs(
        markdown(["Game", "Random play", "First visit", "Last visit", "Normalised score of the last visit"], rows),
        f"That is seed {flags['seed']} alone, with {flags['cycles']} visits of {flags['learn_steps']:,} steps to each "
        f"game, and actions that are {flags['delay']} frames late. The agent noticed {metrics['noticed_promptly']} of "
        f"the {metrics['changes']} changes of game within 50 steps. It made {metrics['false_changes']} false changes, "
        f"and ended at {number(metrics['MS'], 1)} MB.",
    )
