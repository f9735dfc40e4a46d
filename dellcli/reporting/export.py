"""`dell report --figures`: each chart as PDF and PNG, with its numbers as CSV."""

import math
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dellcli.reporting.charts import Chart, charts
from dellcli.reporting.leaderboard import Leaderboard
from dellcli.reporting.panels import wrapped
from dellcli.reporting.style import STYLE, saved
from dellcli.reporting.table import to_csv
from dellcli.storage import files

WIDEST = 10.5  # inches; at a paper's text width, anything wider is too small to read
NAMES = 1.4  # inches, for the names beside the first panel
LETTER = 0.085  # inches


def write_figures(board: Leaderboard, folder: Path) -> list[Path]:
    """Returns each chart's path, without a suffix. Several groups get a folder each."""
    written = []
    for number, group in enumerate(board.groups, 1):
        for chart in charts(group):
            path = (folder / f"group-{number}" if len(board.groups) > 1 else folder) / chart.name
            with matplotlib.rc_context(STYLE):
                figure = side_by_side(chart)
                for kind in ("pdf", "png"):
                    files.write_bytes(path.with_suffix(f".{kind}"), saved(figure, kind))
            files.write_bytes(path.with_suffix(".csv"), to_csv(chart.data).encode())
            written.append(path)
    return written


def side_by_side(chart: Chart) -> Figure:
    """All of a chart's panels in one figure, under its key."""
    (width, height), count = chart.size, len(chart.panels)
    rows = math.ceil(count / max(1, int(WIDEST // width)))
    columns = math.ceil(count / rows)
    total = columns * width + NAMES * chart.named_rows
    labels = [wrapped(label, 45) for label in chart.key]
    longest = max((len(line) for label in labels for line in label.splitlines()), default=0)
    across = max(1, int(total // (0.65 + LETTER * longest)))
    lines = math.ceil(len(labels) / across) * max((len(label.splitlines()) for label in labels), default=0)
    figure = Figure((total, rows * height + 0.22 * lines), layout="constrained")
    for n, (title, draw) in enumerate(chart.panels.items()):
        draw(axes := figure.add_subplot(rows, columns, n + 1, title=wrapped(title, 36)))
        if chart.named_rows and n % columns:
            axes.tick_params(labelleft=False)
    if labels:
        handles = [Line2D([], [], **look) for look in chart.key.values()]
        figure.legend(handles, labels, loc="outside upper center", ncols=across, frameon=False, columnspacing=1.2)
    return figure
