"""`dell report`."""

from pathlib import Path
from typing import Any

import click

from dellcli.cli import flags
from dellcli.cli.output import show
from dellcli.storage import files


@click.command()
@click.argument("paths", type=flags.PATH, nargs=-1, required=True)
@click.option(
    "--against",
    metavar="METHOD",
    help=flags.by_default("Compare every other row with this one.", "none"),
)
@flags.metric
@click.option(
    "--columns",
    metavar="METRIC,...",
    multiple=True,
    callback=flags.listed,
    help=flags.by_default("The metrics of the main table, in order.", "the usual ones"),
)
@click.option(
    "--rename",
    metavar="ROW NAME",
    nargs=2,
    multiple=True,
    callback=lambda ctx, param, pairs: dict(pairs),
    help=flags.by_default("Call a row by another name. Repeat it for more.", "none"),
)
@click.option(
    "--out",
    type=flags.PATH,
    multiple=True,
    help=flags.by_default("A .json, .csv, .md, .tex or .html file to write.", "none"),
)
@click.option(
    "--figures",
    type=flags.PATH,
    metavar="DIR",
    help=flags.by_default("Write each figure here as PDF, PNG and CSV.", "none"),
)
@click.option(
    "--verify", is_flag=True, help=flags.by_default("Only check that each report's metrics follow from its log.", "off")
)
@flags.as_json
def report(verify: bool, as_json: bool, **arguments: Any) -> None:
    """Compare the benchmark runs at or under PATHS. A report that contradicts its own log is refused.

    By default it prints the tables and writes nothing.

    \b
    Examples:
      dell report runs/sweep --out board.html
      dell report runs/sweep --against ewc --figures figures
      dell report runs/transfer --metric forward_transfer
      dell report runs/grid --against "sprite learner.lr=1e-3"
      dell report runs/sweep --columns final_TNMR_trimmed,MS --rename ewc EWC --out table.tex
    """
    if verify:
        return _verify(arguments["paths"], as_json)

    from dellcli.reporting.compare import ReportFlags, compare
    from dellcli.reporting.rankings import ranking_tables

    given = flags.typed(ReportFlags, arguments)
    board, figures = compare(given)
    written = [*(f"Wrote {path}" for path in given.out), *(f"Wrote {path}.pdf, .png and .csv" for path in figures)]
    show(board.document(), as_json, ranking_tables(board), "\n".join(written))


def _verify(paths: tuple[Path, ...], as_json: bool) -> None:
    from dellcli.reporting.finding import gather, unfinished
    from dellcli.reporting.rankings import unfinished_tables

    reports = gather(paths)
    missing = unfinished(paths)
    content = {"verified": list(map(str, reports)), "unfinished": [run.model_dump() for run in missing]}
    closing = f"Reports that agree with their logs: {len(reports)} of {len(reports)}."
    show(files.document("verification", content), as_json, unfinished_tables(missing), closing)
