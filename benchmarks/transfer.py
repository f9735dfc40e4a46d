"""Sums up reports of `dell bench --switch first --transfer` against their lessons from nothing.

A run without such baselines borrows those of another with the same method, schedule and seed. So a run at half the
budget shows whether transfer saves half of the steps. Name the runs' folders. Variants have no published maximum, so
their runs need `--references`.
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
from common import save

from dellcli.benchmark.metrics import curve_area, mean
from dellcli.benchmark.records import Report, Session
from dellcli.benchmark.statistics import mean_estimate
from dellcli.reporting.finding import gather
from dellcli.storage.files import Json


def lessons(report: Report) -> list[Session]:
    return [session for session in report.sessions if session.mode == "learn"]


def figures(report: Report, paired: Report) -> Json:
    rows = []
    for game, ours, theirs in zip(report.games, lessons(report), lessons(paired), strict=True):
        assert game.name == ours.game == theirs.game, "the spec must list its games in the order of their lessons"
        fresh = theirs.baseline or theirs  # the first lesson starts from nothing anyway
        row = {"final_TNMR": game.final_normalised, "from_nothing": game.normalise(fmean(fresh.scores))}
        if theirs.baseline:
            row["gain_after_lesson"] = game.normalise(fmean(ours.scores)) - row["from_nothing"]
        if theirs.baseline and report.config.learn_steps == paired.config.learn_steps:
            areas = [game.normalise(curve_area(each.curve, game.min_reward)) for each in (ours, fresh)]
            row["forward_transfer"] = areas[0] - areas[1]
        rows.append(row | {"difference": row["final_TNMR"] - row["from_nothing"]})
    return {key: mean(row.get(key) for row in rows) for key in sorted(set().union(*rows))}


def summary(pairs: list[tuple[Report, Report]]) -> Json:
    runs = [figures(*pair) for pair in pairs]
    later = [each for report, _ in pairs for each in lessons(report)[1:]]
    by_seed = {key: [run[key] for run in runs] for key in runs[0]}
    return {
        "seeds": [report.config.seed for report, _ in pairs],
        "steps_from_nothing": pairs[0][1].config.learn_steps,
        "later_lessons": len(later),
        "lessons_with_trials": sum(any("tried" in note for note in each.diagnostics) for each in later),
        "lessons_that_reused": sum(any(note.get("started_from") for note in each.diagnostics) for each in later),
    } | {key: mean_estimate(np.array(values)).model_dump() | {"by_seed": values} for key, values in by_seed.items()}


def setting(report: Report) -> str:
    return f"{report.config.method}; {', '.join(report.config.schedule.names)}"


def main() -> None:
    found = gather(list(map(Path, sys.argv[1:]))).values()
    reports = [report for report in found if report.config.agent.options.get("transfer")]
    baselines = {(setting(each), each.config.seed): each for each in reports if each.config.baseline}
    groups = defaultdict(list)
    for report in reports:
        name = f"{setting(report)}; {report.config.learn_steps} steps" + "; hints" * report.config.hints
        groups[name].append((report, baselines[setting(report), report.config.seed]))
    save("transfer", {name: summary(pairs) for name, pairs in groups.items()})


if __name__ == "__main__":
    main()
