"""Self-contained HTML pages."""

import base64
from dataclasses import replace
from typing import Any

import jinja2
from matplotlib.figure import Figure

from dellcli.benchmark.reports import AnyReport
from dellcli.experiments.records import EncoderReport
from dellcli.reporting import charts, encoders, figures, rankings
from dellcli.reporting.leaderboard import Leaderboard, conditions, single_run_group
from dellcli.reporting.style import WIDTH, Look, canvas, saved, styled
from dellcli.reporting.tables import run_tables
from dellcli.storage.files import Json


def run_page(report: AnyReport) -> str:
    run = _run(report, report.config.method)
    run["charts"] = [_chart(replace(chart, key={})) for chart in charts.over_the_run(single_run_group(report))]
    return _render(title="DeLL benchmark run", run=run)


def comparison_page(board: Leaderboard) -> str:
    """For each group: the tables, the charts of all methods together, and the pictures of each row's first seed."""
    groups = [
        {
            "tables": [rankings.ranking(number, board), *rankings.findings(number, board)],
            "charts": list(map(_chart, charts.charts(group))),
            "per_game": rankings.per_game(group),
            "runs": [_run(row.runs[0], row.label) for row in group.rows],
        }
        for number, group in enumerate(board.groups, 1)
    ]
    unfinished = rankings.unfinished_tables(board.unfinished)
    return _render(title="DeLL leaderboard", groups=groups, unfinished=unfinished, details=rankings.full_table(board))


def encoder_page(report: EncoderReport) -> str:
    levels = {"Probes": None} | {f"Play on {screen} screens": screen for screen in report.config["screens"]}
    with styled(row.label for row in report.rows):
        pictures = {caption: _picture(encoders.scores_figure(report, screen)) for caption, screen in levels.items()}
    found = {"verdicts": encoders.verdicts(report), "tables": encoders.encoder_tables(report), "pictures": pictures}
    return _render(title="Does pretraining help?", evaluation=found)


def _chart(chart: charts.Chart) -> Json:
    """Each panel is a picture of its own, so that a narrow screen can stack them."""
    pictures, (width, height) = {}, chart.size
    with styled(chart.words):
        for title, draw in chart.panels.items():
            figure, axes = canvas(height, max(WIDTH, width))
            draw(axes)
            pictures[title] = _picture(figure)
        key = {label: _picture(_swatch(look)) for label, look in chart.key.items()}
    return {"title": chart.data.title, "note": chart.data.note, "key": key, "pictures": pictures}


def _swatch(look: Look) -> Figure:
    figure = Figure((0.4, 0.14))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.plot([0, 1, 2], [0, 0, 0], markevery=[1], **look)
    axes.set_axis_off()
    return figure


def _run(report: AnyReport, label: str) -> Json:
    with styled(report.config.schedule.names):
        pictures = {caption: _picture(figure) for caption, figure in figures.run_figures(report).items()}
    return {
        "label": label,
        "conditions": f"{rankings.describe(conditions(report))}, seed {report.config.seed}",
        "tables": run_tables(report),
        "pictures": pictures,
    }


def _picture(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(saved(figure, "svg")).decode()


def _render(**content: Any) -> str:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("dellcli.reporting"), autoescape=True)
    return environment.get_template("page.html").render(**content)
