"""Sums up reports of `dell bench --switch first --transfer` against their lessons from nothing.

A run without such baselines borrows those of another with the same schedule, budget and seed.
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
from common import RESULTS, save

from dellcli.benchmark.metrics import curve_area, mean
from dellcli.benchmark.records import CurvePoint, Report, Session
from dellcli.benchmark.statistics import bootstrap
from dellcli.reporting.compare import gather
from dellcli.storage.files import Json


def height(curve: list[CurvePoint], first: float, last: float) -> float | None:
    """The mean score of the episodes that ended between two shares of the lesson."""
    points = [each for each in curve if each.episodes and first < each.steps / curve[-1].steps <= last]
    return fmean([each.score for each in points], [each.episodes for each in points]) if points else None


def lessons(report: Report) -> list[Session]:
    return [session for session in report.sessions if session.mode == "learn"]


def figures(report: Report, paired: Report) -> Json:
    rows = []
    for game, ours, theirs in zip(report.games, lessons(report), lessons(paired), strict=True):
        assert game.name == ours.game == theirs.game, "the spec must list its games in the order of their lessons"
        fresh = theirs.baseline or theirs  # the first lesson starts from nothing anyway
        row = {"final_TNMR": game.final_normalised, "from_nothing": game.normalise(fmean(fresh.scores))}
        if theirs.baseline:
            areas = [game.normalise(curve_area(each.curve, game.min_reward)) for each in (ours, fresh)]
            row["forward_transfer"] = areas[0] - areas[1]
            halfway, end = height(ours.curve, 0.4, 0.6), height(fresh.curve, 0.8, 1)
            if None not in (halfway, end):
                row["halfway_less_end_from_nothing"] = game.normalise(halfway) - game.normalise(end)
        rows.append(row | {"difference": row["final_TNMR"] - row["from_nothing"]})
    return {key: mean(row.get(key) for row in rows) for key in sorted(set().union(*rows))}


def summary(pairs: list[tuple[Report, Report]]) -> Json:
    runs = [figures(*pair) for pair in pairs]
    notes = [note for report, _ in pairs for each in lessons(report) for note in each.diagnostics if "tried" in note]
    by_seed = {key: [run[key] for run in runs] for key in runs[0]}
    return {
        "seeds": [report.config.seed for report, _ in pairs],
        "lessons_with_trials": len(notes),
        "lessons_that_reused": sum(bool(note["started_from"]) for note in notes),
    } | {
        key: bootstrap(np.array(values)[:, None], np.mean).model_dump() | {"by_seed": values}
        for key, values in by_seed.items()
    }


def setting(report: Report) -> str:
    return f"{', '.join(report.config.schedule.names)}; {report.config.learn_steps} steps"


def main() -> None:
    found = gather(list(map(Path, sys.argv[1:])) or [RESULTS / "transfer-runs"]).values()
    reports = [report for report in found if report.config.agent.options.get("transfer")]
    baselines = {(setting(each), each.config.seed): each for each in reports if each.config.baseline}
    groups = defaultdict(list)
    for report in reports:
        name = setting(report) + "; hints" * report.config.hints
        groups[name].append((report, baselines[setting(report), report.config.seed]))
    save("transfer", {name: summary(pairs) for name, pairs in groups.items()})


if __name__ == "__main__":
    main()
