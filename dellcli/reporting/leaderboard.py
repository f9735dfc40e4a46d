"""Ranking runs, but only those that met the same conditions."""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from pydantic import BaseModel

from dellcli.benchmark.records import Report
from dellcli.benchmark.statistics import Estimate, bootstrap, interquartile_mean
from dellcli.config import KINDS
from dellcli.reporting.table import Table, interval, text
from dellcli.reporting.tables import MEANINGS
from dellcli.storage import files
from dellcli.storage.files import Json

log = logging.getLogger(__name__)
T = TypeVar("T")

SHOWN = (
    "TNMR",
    "forgetting",
    "identification_accuracy",
    "MS",
    "MG",
    "MG_kb",
    "BS",
    "BG",
    "BG_kb",
    "MI",
    "LS",
    "learn_steps",
)


class Aggregates(BaseModel):
    mean: Estimate
    iqm: Estimate


class Row(BaseModel):
    label: str
    entrant: Json
    seeds: list[int]
    metrics: dict[str, Aggregates | None]

    def mean(self, metric: str) -> float | None:
        return found.mean.value if (found := self.metrics[metric]) else None


class Group(BaseModel):
    conditions: Json
    rows: list[Row]


class Leaderboard(BaseModel):
    groups: list[Group]

    def document(self) -> Json:
        return files.document("leaderboard", self.model_dump())


def conditions(report: Report) -> Json:
    config = report.config
    return {
        "protocol_version": report.protocol_version,
        "sessions": config.schedule.sessions,
        "references": {game.name: [game.min_reward, game.max_reward, game.excluded] for game in report.games},
        "overlap": report.overlap,
        "hint_texts": {game.name: [game.type, game.description] for game in config.schedule.games if config.hints},
    } | config.model_dump(include={"learn_steps", "episodes", "switch", "hints"})


def entrant(report: Report) -> Json:
    """All that makes one row: the components, their options, their weights and their source."""
    config = report.config.model_dump()
    flat = {"method": config["method"]} | {f"{part} weights": value for part, value in config["weights"].items()}
    flat |= config["fingerprints"]
    for kind in KINDS:
        if part := config[kind]:
            flat |= {kind: part["name"]} | {f"{kind}.{key}": value for key, value in part["options"].items()}
    return flat


def _grouped(items: Iterable[T], key: Callable[[T], Json]) -> list[list[T]]:
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(json.dumps(key(item), sort_keys=True), []).append(item)
    return list(groups.values())


def leaderboard(reports: Sequence[Report]) -> Leaderboard:
    groups = []
    for group in _grouped(reports, conditions):
        entries = _grouped(group, entrant)
        entrants = [entrant(runs[0]) for runs in entries]
        rows = [_row(_label(mine, entrants), runs) for mine, runs in zip(entrants, entries, strict=True)]
        rows.sort(key=lambda row: -(row.mean("final_TNMR") or 0))
        groups.append(Group(conditions=conditions(group[0]), rows=rows))
    return Leaderboard(groups=groups)


def _label(mine: Json, entrants: list[Json]) -> str:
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
    return other.get(key, mine[key]) != mine[key] and all(other.get(kind) == mine.get(kind) for kind in owners)


def _row(label: str, runs: list[Report]) -> Row:
    by_seed = {run.config.seed: run for run in runs}
    if len(by_seed) < len(runs):
        log.warning("Several runs of %s share a seed. Only the last of them counts.", label)
    runs = [by_seed[seed] for seed in sorted(by_seed)]
    names = [game.name for game in runs[0].games]
    rewards = [dict(zip((game.name for game in run.games), run.metrics.MAR, strict=True)) for run in runs]
    games = [{game.name: game for game in run.games} for run in runs]
    counted = [name for name in names if not games[0][name].excluded]
    scores = {key: [[getattr(run.metrics, key)] for run in runs] for key in MEANINGS}
    # These two are taken over all games and seeds, for the sake of the interquartile mean.
    scores["final_TNMR"] = [[played[name].final_normalised for name in counted] for played in games]
    scores["TNMR"] = [[games[0][name].normalise(mar[name]) for name in counted] for mar in rewards]
    scores |= {f"MAR {name}": [[mar[name]] for mar in rewards] for name in names}
    metrics = {key: _estimates(np.array(values, float)) for key, values in scores.items()}
    return Row(label=label, entrant=entrant(runs[0]), seeds=sorted(by_seed), metrics=metrics)


def _estimates(scores: np.ndarray) -> Aggregates | None:
    if not scores.size or np.isnan(scores).any():
        return None
    return Aggregates(mean=bootstrap(scores, np.mean), iqm=bootstrap(scores, interquartile_mean))


def describe(met: Json) -> str:
    title = f"DeLL({len(met['references'])}, {len(met['sessions'])}), {met['learn_steps']:,} steps a switch"
    flags = [
        f"switch {met['switch']}",
        *["hints"] * met["hints"],
        *["overlap with pretraining"] * bool(met["overlap"]),
        f"protocol {met['protocol_version']}",
    ]
    return ", ".join([title, f"{met['episodes']} episodes", *flags])


def ranking_tables(board: Leaderboard) -> list[Table]:
    tables = []
    for number, group in enumerate(board.groups, 1):
        rows, parts = [], []
        for row in group.rows:
            final = row.metrics["final_TNMR"]
            headline = map(interval, (final.mean, final.iqm) if final else (None, None))
            rest = [text(row.mean(key)) for key in SHOWN]
            rows.append([row.label, len(row.seeds), *headline, *rest])
            names = [row.entrant[kind] for kind in KINDS if row.entrant.get(kind, "modular") != "modular"]
            parts.append(f"{row.entrant['method']} is {' + '.join(names)}")
        header = ["Method", "Seeds", "final_TNMR", "IQM", *(key.removesuffix("_accuracy") for key in SHOWN)]
        note = f"Games: {', '.join(group.conditions['references'])}. {'; '.join(dict.fromkeys(parts))}."
        tables.append(Table(f"Group {number}: {describe(group.conditions)}", header, rows, note))
    return tables


def full_table(board: Leaderboard) -> Table:
    """Every metric of every row, with its 95% intervals."""
    rows = [
        [number, row.label, len(row.seeds), key, *dict(found.mean).values(), *dict(found.iqm).values()]
        for number, group in enumerate(board.groups, 1)
        for row in group.rows
        for key, found in row.metrics.items()
        if found
    ]
    header = [
        "group",
        "method",
        "seeds",
        "metric",
        "mean",
        "mean_low",
        "mean_high",
        "iqm",
        "iqm_low",
        "iqm_high",
    ]
    return Table("Every metric", header, rows)
