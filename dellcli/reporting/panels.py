"""The kinds of plot that charts are made of. Each draws numbers on one pair of axes, and knows nothing of reports."""

import math
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter
from matplotlib.transforms import ScaledTranslation

from dellcli.benchmark.statistics import Estimate
from dellcli.reporting.series import Point
from dellcli.reporting.style import GREY, ORANGE, SHADE, Look
from dellcli.reporting.table import text

MAX_NUMBERED = 8  # more columns leave no room for figures in the cells
MAX_NAMED = 40  # rows or columns
ASIDE = 7  # points from an interval's line to the dots of its seeds
LOG_RATIO = 20  # values that span more get a logarithmic axis
NO_EPISODE = "No episode ended while this game was being learned."


def wrapped(label: str, width: int = 22) -> str:
    return textwrap.fill(text(label), width, break_on_hyphens=False)


def explain(axes: Axes, why: str) -> None:
    """In place of an empty plot."""
    axes.text(0.5, 0.5, textwrap.fill(why, 34), ha="center", va="center", color=GREY, transform=axes.transAxes)
    axes.set_axis_off()


def bands(axes: Axes, lines: Mapping[str, list[Point]], looks: Mapping[str, Look], steps: bool = False) -> None:
    for n, (label, points) in enumerate(lines.items()):
        if points:
            x, mean, lowest, highest, _ = np.array(points).T
            look, every = looks[label], max(1, len(x) // 6)
            axes.fill_between(x, lowest, highest, color=look["color"], alpha=0.15, lw=0, step="post" if steps else None)
            if len(x) == 1:  # a band of no width would not show
                axes.vlines(x, lowest, highest, color=look["color"], alpha=0.15, lw=8)
            axes.plot(x, mean, drawstyle="steps-post" if steps else "default", markevery=(n % every, every), **look)


def _mark_random_play(axes: Axes, score: float | None) -> None:
    """The report of an early stream may not state it."""
    if score is not None:
        axes.axhline(score, color=GREY, linestyle="--", linewidth=1)


def curves(
    axes: Axes, lines: Mapping[str, list[Point]], looks: Mapping[str, Look], random_play: float | None, budget: int
) -> None:
    if not any(lines.values()):
        return explain(axes, NO_EPISODE)
    bands(axes, lines, looks)
    _mark_random_play(axes, random_play)
    lessons = max(math.ceil(point.x / budget) for line in lines.values() for point in line)
    axes.set(xlabel="steps", ylabel="score", xlim=(0, 1.04 * lessons * budget))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def visits(
    axes: Axes,
    lines: Mapping[str, list[Point]],
    looks: Mapping[str, Look],
    random_play: float | None,
    own: Sequence[int],
) -> None:
    """`own` numbers the visits to this game. One in which no episode ended keeps its place."""
    if not any(lines.values()):
        return explain(axes, "No episode of this game ended.")
    bands(axes, lines, looks)
    _mark_random_play(axes, random_play)
    margin = max(0.5, 0.05 * (own[-1] - own[0]))
    axes.set(xlabel="visit", ylabel="score", xticks=own[:: math.ceil(len(own) / 8)])
    axes.set_xlim(own[0] - margin, own[-1] + margin)


def history(
    axes: Axes,
    lines: Mapping[str, list[Point]],
    looks: Mapping[str, Look],
    random_play: float | None,
    own: Sequence[int],
) -> None:
    for session in own:
        axes.axvspan(session - 1, session, color=SHADE, lw=0)
    bands(axes, lines, looks)
    _mark_random_play(axes, random_play)
    axes.set(xlabel="sessions done", ylabel="score")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def plasticity(
    axes: Axes, lines: Mapping[str, list[Point]], looks: Mapping[str, Look], taught: Mapping[int, str]
) -> None:
    if not lines:
        return explain(axes, "No lesson from nothing was clearly above random play, so there is nothing to divide by.")
    bands(axes, lines, looks)
    axes.axhline(1, color=GREY, linestyle="--", linewidth=1)
    named = list(taught)[:: math.ceil(len(taught) / 12)]
    axes.set_xticks(named, [f"{n}. {taught[n]}" for n in named], rotation=30, ha="right", rotation_mode="anchor")
    axes.set(ylabel="plasticity ratio", xlim=(min(taught) - 0.3, max(taught) + 0.3))


def logged(axes: Axes, lines: Mapping[str, list[Point]], looks: Mapping[str, Look], lessons: int) -> None:
    for lesson in range(1, lessons, 2):
        axes.axvspan(lesson, lesson + 1, color=SHADE, lw=0)
    bands(axes, lines, looks)
    axes.set(xlabel="lessons done", xlim=(0, 1.02 * lessons))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4))


def profile(axes: Axes, lines: Mapping[str, list[Point]], looks: Mapping[str, Look]) -> None:
    bands(axes, lines, looks, steps=True)
    axes.set(xlabel="normalised final score", ylabel="share of scores above it", ylim=(-0.03, 1.03))


def intervals(
    axes: Axes,
    estimates: Mapping[str, Estimate | None],
    seeds: Mapping[str, np.ndarray],
    looks: Mapping[str, Look],
    neutral: float,
) -> None:
    for place, (label, found) in enumerate(estimates.items()):
        if found:
            _dots(axes, seeds[label], np.full(len(seeds[label]), place), looks[label], down=ASIDE)
            axes.errorbar(found.value, place, xerr=_margin(found), capsize=3, **_unjoined(looks[label]))
    axes.axvline(neutral, color=GREY, linestyle="--", linewidth=1)
    axes.set_yticks(range(len(estimates)), list(map(wrapped, estimates)))
    axes.set_ylim(len(estimates) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(4))


def costs(
    axes: Axes,
    points: Mapping[str, tuple[float, Estimate, np.ndarray]],
    front: Sequence[str],
    looks: Mapping[str, Look],
    unit: str,
    score_name: str,
) -> None:
    """Each point is a cost, a score and the scores of its seeds. `front` names those that nothing beats, by cost."""
    corners = [points[label][0] for label in front], [points[label][1].value for label in front]
    axes.plot(*corners, "o-", color=GREY, drawstyle="steps-post", linewidth=1, markersize=11, fillstyle="none")
    for label, (cost, score, seeds) in points.items():
        _dots(axes, np.full(len(seeds), cost), seeds, looks[label], left=ASIDE)
        axes.errorbar(cost, score.value, _margin(score), capsize=3, **_unjoined(looks[label]))
    spent = [cost for cost, _, _ in points.values()]
    if 0 < LOG_RATIO * min(spent) < max(spent):
        axes.set(xscale="log", xlabel=f"{unit}, on a logarithmic scale", ylabel=score_name)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if max(spent) < 1000 * min(spent) else (1,)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set(xlim=(0, 1.1 * max(spent) or 1), xlabel=unit, ylabel=score_name)


def _unjoined(look: Look) -> Look:
    return look | {"linestyle": ""}


def _dots(axes: Axes, x: np.ndarray, y: np.ndarray, look: Look, left: float = 0, down: float = 0) -> None:
    """The seeds, so many points beside their mean and its interval, which would hide them. One seed is its own mean."""
    if len(x) > 1:
        (dots,) = axes.plot(x, y, ".", color=look["color"], markersize=6, alpha=0.6, mew=0, clip_on=False)
        dots.set_transform(axes.transData + ScaledTranslation(-left / 72, -down / 72, axes.figure.dpi_scale_trans))


def _margin(estimate: Estimate) -> float | None:
    return None if estimate.high is None else estimate.high - estimate.value


def heat_map(
    axes: Axes,
    scores: np.ndarray,
    shades: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    framed: Sequence[tuple[int, int]] = (),
) -> None:
    """`shades` runs from -1 to 1, and 0 is random play."""
    # A mesh, because PDF viewers blur a small image.
    mesh = axes.pcolormesh(range(len(columns) + 1), range(len(rows) + 1), shades, cmap="RdBu", vmin=-1, vmax=1)
    bar = axes.figure.colorbar(mesh, ax=axes, aspect=14)
    bar.set_ticks([-1, 0, 1], labels=["worse", "random", "better"], fontsize=8)
    across, down = (math.ceil(len(names) / MAX_NAMED) for names in (columns, rows))
    axes.set_xticks(np.arange(0.5, len(columns), across), columns[::across])
    axes.set_yticks(np.arange(0.5, len(rows), down), rows[::down])
    axes.tick_params(length=0)
    for name in axes.get_xticklabels():
        name.set(rotation=45, ha="right", rotation_mode="anchor")
    axes.set_ylim(len(rows), 0)
    axes.spines[:].set_visible(False)
    if len(columns) <= MAX_NUMBERED and len(rows) <= MAX_NAMED:
        for (row, column), score in np.ndenumerate(scores):
            figure = "-" if np.isnan(score) else f"{score:z,.0f}" if abs(score) >= 100 else f"{score:z.3g}"
            colour = "white" if abs(shades[row, column]) > 0.6 else "black"
            axes.text(column + 0.5, row + 0.5, figure, ha="center", va="center", color=colour, fontsize=8)
    for row, column in framed:
        axes.add_patch(Rectangle((column, row), 1, 1, fill=False, edgecolor=ORANGE, linewidth=2, clip_on=False))
