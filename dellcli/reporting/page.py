"""Self-contained HTML pages."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import jinja2
import matplotlib

from dellcli.benchmark.records import Report
from dellcli.reporting import figures
from dellcli.reporting.leaderboard import Leaderboard, conditions, describe, entrant, full_table, ranking_tables
from dellcli.reporting.tables import run_tables
from dellcli.storage.files import Json

STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "dell", "text.parse_math": False, "font.size": 9.5}
STYLE |= {"font.sans-serif": ["DejaVu Sans", "Arial", "sans-serif"]}


def run_page(report: Report) -> str:
    return _render(title="DeLL benchmark run", runs=[_section(report)])


def comparison_page(board: Leaderboard, reports: Sequence[Report]) -> str:
    """The rankings, and pictures of each row's first seed."""
    runs = []
    for group in board.groups:
        for row in group.rows:
            wanted = (group.conditions, row.entrant, row.seeds[0])
            shown = [each for each in reports if (conditions(each), entrant(each), each.config.seed) == wanted]
            runs.append(_section(shown[-1]) | {"label": row.label})
    return _render(title="DeLL leaderboard", rankings=ranking_tables(board), details=full_table(board), runs=runs)


def _section(report: Report) -> Json:
    with matplotlib.rc_context(STYLE):
        drawn = {
            "Sessions": figures.timeline(report),
            "Final scores against the references": figures.scores(report),
            "Growth": figures.growth(report),
        }
        if report.identifies:
            drawn["The mapper's choices"] = figures.confusion(report)
        if report.metrics.forward_transfer is not None:
            drawn["Forward transfer"] = figures.transfer(report)
        if tried := figures.trials(report):
            drawn["Trials: standard errors above random play"] = tried
        drawn |= {f"Learning {game.name}": figures.learning(report, game) for game in report.games}
        pictures = {}
        for caption, figure in drawn.items():
            figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
            pictures[caption] = base64.b64encode(svg.getvalue()).decode()
    return {
        "label": report.config.method,
        "conditions": f"{describe(conditions(report))}, seed {report.config.seed}",
        "tables": run_tables(report),
        "pictures": pictures,
    }


def _render(**content: Any) -> str:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("dellcli.reporting"), autoescape=True)
    return environment.get_template("page.html").render(**content)
