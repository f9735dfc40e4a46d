"""The charts that show all the methods of a group together, each with the numbers that it draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from dellcli.benchmark.records import GameResult
from dellcli.benchmark.statistics import Estimate, performance_profile
from dellcli.reporting import panels
from dellcli.reporting.leaderboard import Group, Row
from dellcli.reporting.rankings import MEMORY
from dellcli.reporting.series import Point, band, learning_curve, lessons, score_history
from dellcli.reporting.style import Look, looks
from dellcli.reporting.table import Table

BANDS = "A line is the mean over seeds. Its band runs from the lowest seed to the highest, and is no interval."
BARS = "Bars are 95% Student's t intervals over whole runs."
SHADES = "Each game's colour runs from random play, white, to its best score here, dark blue."
SPREAD = ("mean", "lowest", "highest", "seeds")
INTERVAL = ("value", "low", "high")


@dataclass(frozen=True)
class Chart:
    name: str  # of its files
    data: Table  # whose title and note are the chart's
    panels: Mapping[str, Callable[[Axes], None]]  # by title
    key: Mapping[str, Look] = field(default_factory=dict)
    size: tuple[float, float] = (3.3, 2.5)  # of one panel, in inches
    named_rows: bool = False  # whether all panels list the same names down their side


def charts(group: Group) -> list[Chart]:
    """Those that the group's runs have the numbers for."""
    scored = [scores, profiles, costs] if group.known(["final_TNMR"]) else []
    made = [make(group) for make in (*scored, forgetting, games, learning, history, matrix)]
    return [chart for chart in made if chart.data.rows]


def scores(group: Group) -> Chart:
    finals = {row.label: found for row in group.rows if (found := row.metrics["final_TNMR"])}
    estimates = {
        "final_TNMR": {label: found.mean for label, found in finals.items()},
        "IQM": {label: found.iqm for label, found in finals.items()},
    }
    return _intervals("scores", "Normalised final score", group, estimates)


def forgetting(group: Group) -> Chart:
    estimates = {key: {row.label: row.estimate(key) for row in group.rows} for key in group.known(MEMORY)}
    return _intervals("forgetting", "Forgetting and transfer", group, estimates)


def _intervals(name: str, title: str, group: Group, estimates: Mapping[str, Mapping[str, Estimate | None]]) -> Chart:
    rows = [
        [metric, label, *dict(found).values()]
        for metric, each in estimates.items()
        for label, found in each.items()
        if found
    ]
    drawn = {key: partial(panels.intervals, estimates=each, looks=_looks(group)) for key, each in estimates.items()}
    data = Table(title, ["metric", "method", *INTERVAL], rows, BARS)
    return Chart(name, data, drawn, size=(2.6, 0.7 + _height(group)), named_rows=True)


def profiles(group: Group) -> Chart:
    finals = {row.label: np.array(list(row.final_scores().values())) for row in group.rows}
    everything = np.concatenate(list(finals.values()))
    margin = 0.03 * (np.ptp(everything) or 1)
    lines = {}
    for label, runs in finals.items():
        places = np.unique([everything.min() - margin, *runs.ravel(), everything.max() + margin])
        shares = (performance_profile(run, places).tolist() for run in runs)
        lines[label] = band(dict(zip(places.tolist(), each, strict=True)) for each in shares)
    rows = [[label, *point] for label, points in lines.items() for point in points]
    note = f"The share of games in which a method ends above each score. {BANDS}"
    data = Table("Performance profiles", ["method", "normalised_score", *SPREAD], rows, note)
    key = _looks(group)
    return Chart("profiles", data, {"": partial(panels.profile, lines=lines, looks=key)}, key, (4.6, 2.8))


def costs(group: Group) -> Chart:
    key, drawn, rows = _looks(group), {}, []
    for metric, title, unit in (("total_mb", "Total size, MS + BS", "MB"), ("MI", "Inference time, MI", "ms")):
        points = {
            row.label: (cost.value, score)
            for row in group.rows
            if (cost := row.estimate(metric)) and (score := row.estimate("final_TNMR"))
        }
        drawn[title] = partial(panels.costs, points=points, looks=key, unit=unit)
        rows += [[metric, label, cost, *dict(score).values()] for label, (cost, score) in points.items()]
    note = f"Higher and further left is better. {BARS} MI compares only between runs on one machine."
    data = Table("Score against cost", ["metric", "method", "cost", "final_TNMR", "low", "high"], rows, note)
    return Chart("costs", data, drawn, key)


def games(group: Group) -> Chart:
    names = [game.name for game in group.games]
    means = np.array([[row.mean(f"final_score {name}") for name in names] for row in group.rows])
    rows = [
        [row.label, name, *dict(found).values(), row.mean(f"human_normalised {name}")]
        for row in group.rows
        for name in names
        if (found := row.estimate(f"final_score {name}"))
    ]
    draw = partial(
        panels.heat_map,
        scores=means,
        shades=_shades(means, group.games, means.max(0)),
        rows=[panels.wrapped(row.label) for row in group.rows],
        columns=names,
    )
    header = ["method", "game", *INTERVAL, "human_normalised"]
    data = Table("Final score in each game", header, rows, f"Means over seeds. {SHADES}")
    return Chart("games", data, {"": draw}, size=(_width(names), 1.1 + _height(group)), named_rows=True)


def learning(group: Group) -> Chart:
    key, drawn, rows = _looks(group), {}, []
    for game in group.games:
        lines = {row.label: band(learning_curve(run, game.name) for run in row.runs) for row in group.rows}
        drawn[game.name] = partial(panels.curves, lines=lines, looks=key, random_play=game.min_reward)
        rows += [[game.name, label, *point] for label, points in lines.items() for point in points]
    note = f"Episodes played while learning, with a game's lessons end to end. The grey dashes are random play. {BANDS}"
    return Chart("learning", Table("Learning curves", ["game", "method", "steps", *SPREAD], rows, note), drawn, key)


def history(group: Group) -> Chart:
    key, drawn, rows, shown = _looks(group), {}, [], _with_matrix(group)
    taught = lessons(run for row in shown for run in row.runs)
    for game in group.games:
        lines = {row.label: _history(row, game) for row in shown}
        own = [session for session, name in taught.items() if name == game.name]
        drawn[game.name] = partial(panels.history, lines=lines, looks=key, own=own)
        rows += [[game.name, label, *point, point.x in own] for label, points in lines.items() for point in points]
    note = "Grey marks the sessions in which the game was learned. The first point is random play."
    note += f" {BANDS}" if any(len(row.runs) > 1 for row in shown) else ""
    header = ["game", "method", "sessions_done", *SPREAD, "own_lesson"]
    data = Table("Each game's score over the whole run", header, rows, note)
    return Chart("history", data, drawn, {row.label: key[row.label] for row in shown})


def matrix(group: Group) -> Chart:
    names, shown, drawn, rows = [game.name for game in group.games], _with_matrix(group), {}, []
    means = [np.array([[point.mean for point in _history(row, game)] for game in group.games]).T for row in shown]
    longest = 0
    for row, mine in zip(shown, means, strict=True):
        taught = lessons(row.runs)
        kept, longest = mine[[0, *taught]], max(longest, len(taught) + 1)
        drawn[row.label] = partial(
            panels.heat_map,
            scores=kept,
            shades=_shades(kept, group.games, np.max(means, (0, 1))),
            rows=["random play", *(f"{session}. {name}" for session, name in taught.items())],
            columns=names,
            framed=[(place, names.index(name)) for place, name in enumerate(taught.values(), 1)],
        )
        rows += [
            [row.label, session, taught.get(session), name, float(mine[session, column])]
            for session in (0, *taught)
            for column, name in enumerate(names)
        ]
    note = f"Every game's mean score after each lesson. A frame marks the game that was just learned. {SHADES}"
    data = Table("The score matrix", ["method", "sessions_done", "learned", "game", "mean"], rows, note)
    return Chart("matrix", data, drawn, size=(1.3 + _width(names), 1.3 + 0.26 * min(longest, panels.MAX_NAMED)))


def _with_matrix(group: Group) -> list[Row]:
    """As in the tables, a mean over only some of a row's seeds is not shown."""
    return [row for row in group.rows if all(run.matrix for run in row.runs)]


def _history(row: Row, game: GameResult) -> list[Point]:
    return band(score_history(run, game.name) for run in row.runs)


def _shades(scores: np.ndarray, games: Sequence[GameResult], best: np.ndarray) -> np.ndarray:
    """By game, because one scale for all would leave those with a far maximum blank."""
    random_play = np.array([game.min_reward for game in games])
    return np.clip((scores - random_play) / np.where(best > random_play, best - random_play, np.inf), 0, 1)


def _looks(group: Group) -> dict[str, Look]:
    return looks(row.label for row in group.rows)


def _height(group: Group) -> float:
    """Of a panel that lists every method."""
    lines = max(len(panels.wrapped(row.label).splitlines()) for row in group.rows)
    return len(group.rows) * (0.12 + 0.16 * lines)


def _width(games: Sequence[str]) -> float:
    return max(2, len(games) * (0.52 if len(games) <= panels.MAX_NUMBERED else 0.22))
