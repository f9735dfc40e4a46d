"""The charts that show all the methods of a group together, each with the numbers of every seed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np
from matplotlib.axes import Axes

from dellcli.benchmark.meanings import HIGHER, MEASURES
from dellcli.benchmark.records import Report
from dellcli.benchmark.statistics import FEWEST_FOR_INTERVAL, pareto_front, performance_profile
from dellcli.reporting import panels, tidy
from dellcli.reporting.leaderboard import Group
from dellcli.reporting.measures import measured
from dellcli.reporting.rankings import MEMORY, SCORES
from dellcli.reporting.rows import Row
from dellcli.reporting.series import (
    Point,
    Series,
    band,
    checkpoint_curve,
    curve_from_nothing,
    interval_band,
    learning_band,
    lessons,
    logged_series,
    ratios,
    score_history,
    visit_scores,
)
from dellcli.reporting.style import DASHES, GREY, Look, looks
from dellcli.reporting.table import Table, counted
from dellcli.storage.files import Json

BANDS = "A line is the mean over seeds. Its band runs from the lowest seed to the highest, and is no interval."
BARS = f"Small dots are seeds. Bars are 95% intervals over whole runs, which take {FEWEST_FOR_INTERVAL} seeds."
FRONT = "Rings, on the grey line, mark the methods that no other beats in both means."
SHADES = (
    "In each game, the minimum, which is random play, is white. Better is blue and worse is red. "
    "Darkest is the score furthest from it, if that is two deviations of a random episode away."
)
MOST_PANELS = 12  # in one chart of diagnostics


@dataclass(frozen=True)
class Chart:
    name: str  # of its files
    data: Table  # whose title and note are the chart's
    panels: Mapping[str, Callable[[Axes], None]]  # by title
    key: Mapping[str, Look] = field(default_factory=dict)
    size: tuple[float, float] = (3.3, 2.5)  # of one panel, in inches
    named_rows: bool = False  # whether all panels list the same names down their side

    @property
    def words(self) -> set[str]:
        """All the text that users can have chosen."""
        return {*self.panels, *self.key, *(cell for row in self.data.rows for cell in row if isinstance(cell, str))}


def charts(group: Group) -> list[Chart]:
    """Those that the group's runs have the numbers for."""
    scored = [scores, profiles, costs] if group.known([group.headline]) else []
    return _filled([make(group) for make in (*scored, forgetting, games, learning)]) + over_the_run(group)


def over_the_run(group: Group) -> list[Chart]:
    """Those that a single run's page has too."""
    return _filled(
        [visits(group), history(group), matrix(group), transfer(group), plasticity(group), *diagnostics(group)]
    )


def _filled(made: list[Chart]) -> list[Chart]:
    return [chart for chart in made if chart.panels and chart.data.rows]


def scores(group: Group) -> Chart:
    title = "Normalised final score" if group.is_by_score else f"{MEASURES[group.headline].heading} and the final score"
    return _intervals("scores", title, group, group.known(dict.fromkeys([group.headline, *SCORES])))


def forgetting(group: Group) -> Chart:
    return _intervals("forgetting", "Forgetting and transfer", group, group.known(MEMORY))


def _intervals(name: str, title: str, group: Group, metrics: Sequence[str]) -> Chart:
    drawn = {
        MEASURES[metric].heading: partial(
            panels.intervals,
            estimates={row.label: row.estimate(metric) for row in group.rows},
            seeds={row.label: row.values(metric) for row in group.rows},
            looks=_looks(group),
            neutral=1 if metric == "plasticity_ratio" else 0,
        )
        for metric in metrics
    }
    data = Table.of(title, _metrics(group, metrics), BARS)
    return Chart(name, data, drawn, size=(2.6, 0.7 + _height(group)), named_rows=True)


def _metrics(group: Group, metrics: Sequence[str]) -> list[Json]:
    return tidy.of_group(group, lambda run: [{metric: measured(run)[metric] for metric in metrics}])


def profiles(group: Group) -> Chart:
    finals = {
        row.label: [run[~np.isnan(run)] for run in row.by_game("final_normalised") if not np.isnan(run).all()]
        for row in group.rows
    }
    if not finals:
        return Chart("profiles", Table.of("Performance profiles", []), {})
    everything = np.concatenate([run for runs in finals.values() for run in runs])
    margin = 0.03 * (np.ptp(everything) or 1)
    lines = {}
    for label, runs in finals.items():
        places = np.unique([everything.min() - margin, *chain(*runs), everything.max() + margin])
        shares = (performance_profile(run, places).tolist() for run in runs)
        lines[label] = band(dict(zip(places.tolist(), each, strict=True)) for each in shares)
    note = f"The share of games in which a method ends above each score. {BANDS}"
    data = Table.of("Performance profiles", tidy.of_group(group, tidy.scores), note)
    key = _looks(group)
    return Chart("profiles", data, {"": partial(panels.profile, lines=lines, looks=key)}, key, (4.6, 2.8))


def costs(group: Group) -> Chart:
    key = _looks(group)
    drawn = {}
    for metric, title, unit in (("total_mb", "Total size, MS + BS", "MB"), ("MI", "Inference time, MI", "ms")):
        points = {
            row.label: (cost.value, score, row.values(group.headline))
            for row in group.rows
            if (cost := row.estimate(metric)) and (score := row.estimate(group.headline))
        }
        score_name = MEASURES[group.headline].phrase
        if points:  # an early stream states no costs
            front = _front(group, metric)
            drawn[title] = partial(
                panels.costs, points=points, front=front, looks=key, unit=unit, score_name=score_name
            )
    note = f"{'Higher' if group.better == HIGHER else 'Lower'} and further left is better. {FRONT} {BARS}"
    note += " MI compares only between runs on one machine."
    smallest = _front(group, "total_mb")
    records = _metrics(group, [group.headline, "total_mb", "MI"])
    data = Table.of(
        "Score against cost", [each | {"on_front": int(each["method"] in smallest)} for each in records], note
    )
    return Chart("costs", data, drawn, key)


def _front(group: Group, cost: str) -> list[str]:
    """The rows that no other beats in both means, the cheapest first."""
    means = {
        row.label: (spent, group.better * score)
        for row in group.rows
        if (spent := row.mean(cost)) is not None and (score := row.mean(group.headline)) is not None
    }
    return pareto_front(means)


def games(group: Group) -> Chart:
    names = [game.name for game in group.games]
    means = _final_means(group)
    draw = partial(
        panels.heat_map,
        scores=means,
        shades=_shades(group, means),
        rows=[panels.wrapped(row.label) for row in group.rows],
        columns=names,
    )
    data = Table.of("Final score in each game", tidy.of_group(group, tidy.scores), f"Means over seeds. {SHADES}")
    return Chart("games", data, {"": draw}, size=(_width(names), 1.1 + max(1, _height(group))), named_rows=True)


def learning(group: Group) -> Chart:
    budget = group.conditions["learn_steps"]
    key = _looks(group)
    drawn = {}
    for game in group.games:
        lines = {row.label: learning_band(row.session_runs, game.name) for row in group.rows}
        drawn[game.name] = partial(panels.curves, lines=lines, looks=key, random_play=game.minimum, budget=budget)
    note = f"Episodes played while learning, with a game's lessons end to end. The grey dashes are random play. {BANDS}"
    return Chart("learning", Table.of("Learning curves", tidy.of_group(group, tidy.curves), note), drawn, key)


def visits(group: Group) -> Chart:
    key = _looks(group)
    drawn = {}
    for game in group.games:
        lines = {row.label: band(visit_scores(run, game.name) for run in row.streams) for row in group.rows}
        own = [number for number, name in enumerate(group.conditions["sessions"], 1) if name == game.name]
        drawn[game.name] = partial(panels.visits, lines=lines, looks=key, random_play=game.minimum, own=own)
    note = "The mean of the episodes that ended in each visit. The grey dashes are random play." + _bands(group)
    return Chart(
        "visits", Table.of("Each game's score in its visits", tidy.of_group(group, tidy.visits), note), drawn, key
    )


def history(group: Group) -> Chart:
    key = _looks(group)
    shown = _with_matrix(group)
    taught = lessons(run for runs in shown.values() for run in runs)
    names = {row.label: _counted_label(row, shown[row.label]) for row in group.rows if row.label in shown}
    drawn = {}
    for game in group.games:
        lines = {label: _history(runs, game.name) for label, runs in shown.items()}
        own = [session for session, name in taught.items() if name == game.name]
        drawn[game.name] = partial(panels.history, lines=lines, looks=key, own=own, random_play=game.minimum)
    note = "Grey marks the sessions in which the game was learned. The grey dashes are random play." + _bands(group)
    data = Table.of("Each game's score over the whole run", tidy.of_group(group, tidy.matrix), note)
    return Chart("history", data, drawn, {name: key[label] for label, name in names.items()})


def matrix(group: Group) -> Chart:
    names = [game.name for game in group.games]
    shown = _with_matrix(group)
    means = _matrix_means(group)
    drawn = {}
    longest = 0
    for row in (row for row in group.rows if row.label in shown):
        taught = lessons(shown[row.label])
        kept = means[row.label][[0, *taught]]
        longest = max(longest, len(kept))
        drawn[_counted_label(row, shown[row.label])] = partial(
            panels.heat_map,
            scores=kept,
            shades=_shades(group, kept),
            rows=["before learning", *(f"{session}. {name}" for session, name in taught.items())],
            columns=names,
            framed=[(place, names.index(name)) for place, name in enumerate(taught.values(), 1)],
        )
    note = f"Every game's mean score after each lesson. A frame marks the game that was just learned. {SHADES}"
    data = Table.of("The score matrix", tidy.of_group(group, tidy.matrix), note)
    return Chart("matrix", data, drawn, size=(1.3 + _width(names), 1.3 + 0.26 * min(longest, panels.MAX_NAMED)))


def transfer(group: Group) -> Chart:
    """A panel for each lesson that has checkpoints."""
    runs = {row.label: row.session_runs for row in group.rows}
    key = _looks(group)
    from_nothing = _baselines(group)
    for number, name in enumerate(from_nothing):
        key[name] = {"color": GREY, "marker": "x", "linestyle": DASHES[number % len(DASHES)], "markersize": 5}
    minima = {game.name: game.minimum for game in group.games}
    drawn = {}
    for session, game in lessons(chain(*runs.values())).items():
        curves = {label: [checkpoint_curve(run, session) for run in each] for label, each in runs.items()}
        # These are drawn last, or a method that shares nothing would hide them.
        curves |= {name: [curve_from_nothing(run, game) for run in each] for name, each in from_nothing.items()}
        lines = {label: interval_band(each) for label, each in curves.items()}
        if any(lines[label] for label in runs):
            budget = group.conditions["learn_steps"]
            draw = partial(panels.curves, lines=lines, looks=key, random_play=minima[game], budget=budget)
            drawn[f"{session}. {game}"] = draw
    note = "The policy at each checkpoint, on fixed episodes. The level grey dashes are random play."
    if any(len(each) > 1 for each in runs.values()):
        note += f" A band is the mean's 95% interval, or with under {FEWEST_FOR_INTERVAL} seeds spans all of them."
    data = Table.of("Each lesson beside the one from nothing", tidy.of_group(group, tidy.checkpoints), note)
    return Chart("transfer", data, drawn, key)


def _baselines(group: Group) -> dict[str, list[Report]]:
    """A run of each seed for each set of lessons from nothing. Rows that share a learner share those lessons."""

    def curves(run: Report) -> list[Series]:
        return [curve_from_nothing(run, game.name) for game in group.games]

    found: dict[str, dict[int, Report]] = {}
    for row in sorted(group.rows, key=lambda row: (-len(row.runs), row.label)):
        own = {run.config.seed: run for run in row.session_runs if any(curves(run))}
        is_known = any(
            all(seed in other and curves(other[seed]) == curves(run) for seed, run in own.items())
            for other in found.values()
        )
        if own and not is_known:
            found[row.label] = own
    return {
        "from nothing" if len(found) == 1 else f"from nothing, as {label} learns": list(runs.values())
        for label, runs in found.items()
    }


def plasticity(group: Group) -> Chart:
    key = _looks(group)
    lines = {row.label: points for row in group.rows if (points := band(map(ratios, row.session_runs)))}
    taught = lessons(
        run for row in group.rows for run in row.session_runs if any(each.baseline for each in run.sessions)
    )
    note = "Each lesson's lead over random play, over that of the same learner from nothing. Under 1, it learned less."
    note += " There is no point where the lesson from nothing was not clearly above random play." + _bands(group)
    data = Table.of("Plasticity", tidy.of_group(group, tidy.lessons), note)
    drawn = {"": partial(panels.plasticity, lines=lines, looks=key, taught=taught)} if taught else {}
    return Chart("plasticity", data, drawn, {label: key[label] for label in lines}, (4.6, 3))


def diagnostics(group: Group) -> Iterator[Chart]:
    """A panel for each number that any lesson logged."""
    key = _looks(group)
    taught = list(lessons(run for row in group.rows for run in row.session_runs))
    series = {row.label: [logged_series(run, taught) for run in row.session_runs] for row in group.rows}
    names = sorted({name for runs in series.values() for run in runs for name in run})
    note = "What the learners logged, with the lessons end to end. Every second lesson is grey." + _bands(group)
    data = Table.of("Diagnostics", tidy.of_group(group, tidy.diagnostics), note)
    for number, start in enumerate(range(0, len(names), MOST_PANELS), 1):
        drawn = {}
        for name in names[start : start + MOST_PANELS]:
            lines = {label: band(run.get(name, {}) for run in runs) for label, runs in series.items()}
            drawn[name] = partial(panels.logged, lines=lines, looks=key, lessons=len(taught))
        shown = {label: key[label] for label, runs in series.items() if any(runs)}
        yield Chart("diagnostics" if number == 1 else f"diagnostics-{number}", data, drawn, shown, (3.3, 2.2))


def _with_matrix(group: Group) -> dict[str, list[Report]]:
    return {row.label: runs for row in group.rows if (runs := [run for run in row.session_runs if run.matrix])}


def _counted_label(row: Row, runs: list[Report]) -> str:
    return row.label if len(runs) == len(row.runs) else f"{row.label}, {len(runs)} of {counted(len(row.runs), 'seed')}"


def _history(runs: list[Report], game: str) -> list[Point]:
    return band(score_history(run, game) for run in runs)


def _final_means(group: Group) -> np.ndarray:
    """(rows, games), with NaN where a row has no score."""
    return np.array([[row.mean(f"final_score {game.name}") for game in group.games] for row in group.rows], float)


def _matrix_means(group: Group) -> dict[str, np.ndarray]:
    """(sessions done, games), for each row that has a matrix."""
    return {
        label: np.array([[point.mean for point in _history(runs, game.name)] for game in group.games]).T
        for label, runs in _with_matrix(group).items()
    }


def _shades(group: Group, scores: np.ndarray) -> np.ndarray:
    """Leads over each game's minimum, from -1 to 1. A score has the same shade in every heat map of the group.

    Each game has its own scale, because one for all would leave most of them blank.
    """
    minima = np.array([game.minimum for game in group.games], float)
    chance = [2 * game.reference.min_deviation if game.reference else 0 for game in group.games]
    leads = np.concatenate([_final_means(group), *_matrix_means(group).values()]) - minima
    furthest = np.maximum(np.abs(np.nan_to_num(leads)).max(0), chance)
    return (scores - minima) / np.where(furthest, furthest, 1)


def _bands(group: Group) -> str:
    return f" {BANDS}" if any(len(row.runs) > 1 for row in group.rows) else ""


def _looks(group: Group) -> dict[str, Look]:
    return looks(row.label for row in group.rows)


def _height(group: Group) -> float:
    """Of a panel that lists every method."""
    lines = max(len(panels.wrapped(row.label).splitlines()) for row in group.rows)
    return len(group.rows) * (0.12 + 0.16 * lines)


def _width(games: Sequence[str]) -> float:
    """Of a heat map, with its colour bar."""
    return 0.9 + max(2, len(games) * (0.52 if len(games) <= panels.MAX_NUMBERED else 0.22))
