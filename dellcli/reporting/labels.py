"""What makes a row of a comparison, what it is called, and how a user names it."""

import re

from dellcli.benchmark.records import Report
from dellcli.config import KINDS
from dellcli.storage.files import Json


def entrant(report: Report) -> Json:
    """All that makes one row: the components, their options, their weights and their source."""
    config = report.config.model_dump()
    flat = {"method": config["method"]} | {f"{part} weights": value for part, value in config["weights"].items()}
    flat |= config["fingerprints"]
    for kind in KINDS:
        if part := config[kind]:
            flat |= {kind: part["name"]} | {f"{kind}.{key}": value for key, value in part["options"].items()}
    return flat


def label(mine: Json, entrants: list[Json]) -> str:
    """The method's name, what sets this row apart from others of that name, and transfer if it was on."""
    namesakes = [other for other in entrants if other["method"] == mine["method"]]
    apart = [key for key in mine if any(_sets_apart(key, mine, other) for other in namesakes)]
    if mine.get("agent.transfer") and "agent.transfer" not in apart:
        apart.append("agent.transfer")
    return mine["method"] + (f" ({', '.join(f'{key}={mine[key]}' for key in apart)})" if apart else "")


def _sets_apart(key: str, mine: Json, other: Json) -> bool:
    """Options and weights count only where the components' names do not already tell two rows apart."""
    owners = [] if key in KINDS else [key.replace(" ", ".").split(".")[0]]
    if key == "mapper weights":  # they are fitted to an encoder
        owners.append("encoder")
    differs = key not in other or other[key] != mine[key]
    return differs and all(other.get(kind) == mine.get(kind) for kind in owners)


def answers_to(mine: Json, name: str) -> bool:
    """`name` is a method, settings, or both, as in "sprite learner.lr=1e-3"."""
    words = [word.rpartition("=") for word in re.findall(r"[^\s,()]+", name)]
    return bool(words) and all(_spells(value, mine.get(key or "method")) for key, _, value in words)


def _spells(typed: str, value: object) -> bool:
    try:
        return float(typed) == value or typed == value
    except ValueError:
        return typed.casefold() == str(value).casefold()
