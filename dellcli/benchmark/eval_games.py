"""The paper's Table 2: each game learned on its own, beside floors and the paper's figures."""

import csv
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

from dellcli import files, workfolder
from dellcli.agent.blueprint import check_overlap
from dellcli.agent.choice import Setup, set_up
from dellcli.atari.games import DATA, PAPER_GAMES, find_games
from dellcli.benchmark.alone import learn_alone
from dellcli.benchmark.eval_mapper import trained_play_accuracy
from dellcli.benchmark.floors import best_held_action
from dellcli.benchmark.references import Reference, default_references
from dellcli.files import Json
from dellcli.reporting.provenance import provenance

log = logging.getLogger(__name__)

BASELINES = {"paper_method": "paper", "random_encoder": "random"}
MAPPERS = ("cec", "meta")
SCORES = ("random_play", "held_action", "trained", *BASELINES, "net_mean", "published")


def eval_games(
    games: Sequence[str] = (),
    *,
    seed: int = 0,
    seeds: int = 1,
    baselines: bool = True,
    allow_overlap: bool = False,
    out: Path | None = None,
    **choices: Any,
) -> tuple[Json, Path]:
    """`baselines` adds the methods `paper` and `random`, at the first seed, and both mappers' accuracy."""
    names, setup = find_games(games) or list(PAPER_GAMES), set_up(**choices)
    overlap = check_overlap(setup.blueprint.exposure, names, allow_overlap)
    budget: Json = {"learn_steps": setup.learn_steps, "episodes": setup.episodes, "threads": setup.threads}
    setups = {"trained": setup} | {key: set_up(method=name, **budget) for key, name in BASELINES.items() if baselines}
    for each in setups.values():
        each.blueprint.check_room(1, each.learn_steps)
    config: Json = setup.describe() | {
        "games": names,
        "seeds": list(range(seed, seed + seeds)),
        "baselines": baselines,
    }
    folder = out or workfolder.default_folder("eval-games", config)
    with workfolder.claim(folder, "eval games", config):
        if not (folder / workfolder.REPORT).exists():
            references = default_references(names, setup.threads)
            lessons = _learn_all(setups, names, config["seeds"], folder)
            agents = [folder / "agents" / game for game in names]
            accuracy = {name: trained_play_accuracy(name, agents, setup.threads) for name in MAPPERS if baselines}
            rows = [_row(game, references[game], lessons, accuracy, setup.threads) for game in names]
            content = {
                "games": rows,
                "normalised": _summary(rows, references),
                "overlap": overlap,
                "config": config,
            }
            origin = provenance(setup.blueprint.system.components(), setup.device)
            files.write_document(folder / workfolder.REPORT, "eval-games", content | {"provenance": origin})
        return files.read_document(folder / workfolder.REPORT, "eval-games"), folder


def _learn_all(setups: dict[str, Setup], games: list[str], seeds: list[int], folder: Path) -> Json:
    lessons: Json = {}
    for column, setup in setups.items():
        for seed in seeds if column == "trained" else seeds[:1]:
            for game in games:
                keep = folder / "agents" / game if (column, seed) == ("trained", seeds[0]) else None
                lesson = workfolder.once(
                    folder, f"{column}-{game}-{seed}", partial(learn_alone, game, setup, seed, keep)
                )
                log.info(
                    "%s, %s, seed %d: %.0f",
                    game,
                    setup.blueprint.system.method,
                    seed,
                    fmean(lesson["scores"]),
                )
                kept = {key: lesson[key] for key in ("scores", "learn_steps", "learn_seconds", "curve")}
                lessons.setdefault(game, {}).setdefault(column, []).append({"seed": seed} | kept)
    return lessons


def _row(game: str, reference: Reference, lessons: Json, accuracy: Json, threads: int) -> Json:
    means = {column: [fmean(run["scores"]) for run in runs] for column, runs in lessons[game].items()}
    row: Json = dict.fromkeys(SCORES) | {column: fmean(values) for column, values in means.items()}
    paper = _published().get(game)
    return row | {
        "name": game,
        "random_play": reference.min_reward,
        "held_action": best_held_action(game, threads)["score"],
        "max_reward": reference.max_reward,
        "excluded": reference.flaw(),
        "trained_by_seed": means["trained"],
        "trained_deviation": stdev(means["trained"]) if len(means["trained"]) > 1 else None,
        "trained_median": median(score for run in lessons[game]["trained"] for score in run["scores"]),
        "trained_normalised": reference.normalise(row["trained"]),
        "accuracy": {name: by_game.get(game) for name, by_game in accuracy.items()},
        "net_mean": row["trained"] * accuracy["cec"][game] if accuracy.get("cec") else None,
        "published": paper["trained"] if paper else None,
        "paper": paper,
        "runs": lessons[game],
    }


def _summary(rows: list[Json], references: dict[str, Reference]) -> Json:
    """A column has a summary only if it covers every game that counts."""
    counted, summary = [row for row in rows if not row["excluded"]], {}
    for column in SCORES:
        values: list[Any] = [
            None if row[column] is None else references[row["name"]].normalise(row[column]) for row in counted
        ]
        summary[column] = {"mean": fmean(values), "median": median(values)} if values and None not in values else None
    return summary


def _published() -> Json:
    """Table 2 of Lekkala et al., arXiv:2311.13648."""
    with (DATA / "paper-table-2.csv").open(encoding="utf-8") as file:
        return {row.pop("game"): {key: float(row[key]) for key in row} for row in csv.DictReader(file)}
