"""Sums up runs of `dell bench --transfer`, each of which also learned its games from nothing."""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
from common import save

from dellcli.benchmark.records import CurvePoint, Report
from dellcli.files import Json
from dellcli.reporting.compare import gather
from dellcli.reporting.statistics import bootstrap


def height(curve: list[CurvePoint], first: float, last: float) -> float | None:
    """The mean score of the episodes that ended between two shares of the lesson."""
    points = [each for each in curve if each.episodes and first < each.steps / curve[-1].steps <= last]
    return fmean([each.score for each in points], [each.episodes for each in points]) if points else None


def figures(report: Report) -> Json:
    games = {game.name: game for game in report.games}
    lessons = [session for session in report.sessions if session.mode == "learn"]
    ours = fmean(games[each.game].normalise(fmean(each.scores)) for each in lessons)
    scratch = fmean(games[each.game].normalise(fmean((each.baseline or each).scores)) for each in lessons)
    heights = [
        (games[each.game], height(each.curve, 0, 0.5), height(each.baseline.curve, 0.5, 1))
        for each in lessons
        if each.baseline
    ]
    behind = [
        game.normalise(half) - game.normalise(final) for game, half, final in heights if None not in (half, final)
    ]
    return {
        "with_transfer": ours,
        "from_nothing": scratch,
        "difference": ours - scratch,
        "forward_transfer": report.metrics.forward_transfer,
        "first_half_less_second_half_from_nothing": fmean(behind),
    }


def main() -> None:
    groups = defaultdict(list)
    for report in gather(list(map(Path, sys.argv[1:]))).values():
        if report.metrics.forward_transfer is not None:
            config = report.config
            groups[f"{', '.join(config.schedule.names)}; {config.learn_steps} steps; hints {config.hints}"].append(
                figures(report)
            )
    save(
        "transfer",
        {
            name: {"seeds": len(runs)}
            | {key: bootstrap(np.array([[run[key]] for run in runs]), np.mean) for key in runs[0]}
            for name, runs in groups.items()
        },
    )


if __name__ == "__main__":
    main()
