"""`dell report --figures`: each chart as PDF and PNG, with its numbers as CSV."""

import math
import textwrap
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dellcli.reporting.charts import Chart, charts
from dellcli.reporting.leaderboard import Leaderboard
from dellcli.reporting.panels import wrapped
from dellcli.reporting.rankings import unfinished_note, unfinished_tables
from dellcli.reporting.style import GREY, saved, styled
from dellcli.reporting.table import to_csv
from dellcli.storage import files

WIDEST = 11  # inches; at a paper's text width, anything wider is too small to read
NAMES = 1.4  # inches, for the names beside the first panel
LETTER = 0.085  # inches
UNFINISHED = "unfinished.csv"


def write_figures(board: Leaderboard, folder: Path) -> list[Path]:
    """Returns each chart's path, without a suffix. Several groups get a folder each."""
    written = []
    missing = unfinished_note(board.unfinished)
    for number, group in enumerate(board.groups, 1):
        for chart in charts(group):
            path = (folder / f"group-{number}" if len(board.groups) > 1 else folder) / chart.name
            with styled([missing, *chart.words]):
                figure = side_by_side(chart, missing)
                for kind in ("pdf", "png"):
                    files.write_bytes(path.with_suffix(f".{kind}"), saved(figure, kind))
            files.write_bytes(path.with_suffix(".csv"), to_csv(chart.data).encode())
            written.append(path)
    (folder / UNFINISHED).unlink(missing_ok=True)
    for table in unfinished_tables(board.unfinished):
        files.write_bytes(folder / UNFINISHED, to_csv(table).encode())
    return written


def side_by_side(chart: Chart, footnote: str = "") -> Figure:
    """All of a chart's panels in one figure, under its key."""
    (width, height), count = chart.size, len(chart.panels)
    rows = math.ceil(count / max(1, int(WIDEST // width)))
    columns = math.ceil(count / rows)
    total = columns * width + (NAMES if chart.named_rows else 0)
    labels = [wrapped(label, 45) for label in chart.key]
    longest = max((len(line) for label in labels for line in label.splitlines()), default=0)
    across = max(1, int(total // (0.65 + LETTER * longest)))
    lines = math.ceil(len(labels) / across) * max((len(label.splitlines()) for label in labels), default=0)
    foot = textwrap.wrap(footnote, int(total / LETTER))
    figure = Figure((total, rows * height + 0.22 * lines + 0.16 * len(foot)), layout="constrained")
    if foot:
        figure.supxlabel("\n".join(foot), fontsize=8, color=GREY)
    for n, (title, draw) in enumerate(chart.panels.items()):
        draw(axes := figure.add_subplot(rows, columns, n + 1, title=wrapped(title, 36)))
        if chart.named_rows and n % columns:
            axes.tick_params(labelleft=False)
    if labels:
        handles = [Line2D([], [], **look) for look in chart.key.values()]
        figure.legend(handles, labels, loc="outside upper center", ncols=across, frameon=False, columnspacing=1.2)
    return figure
