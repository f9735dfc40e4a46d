"""`dell report`."""

from pathlib import Path

import click

from dellcli.cli import flags
from dellcli.cli.output import show
from dellcli.errors import DellError
from dellcli.storage import files


@click.command()
@click.argument("paths", type=flags.PATH, nargs=-1, required=True)
@click.option(
    "--against",
    metavar="METHOD",
    help=flags.by_default("Compare every other row with this one, on the seeds they share.", "none"),
)
@click.option(
    "--out",
    "outs",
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
def report(
    paths: tuple[Path, ...],
    against: str | None,
    outs: tuple[Path, ...],
    figures: Path | None,
    verify: bool,
    as_json: bool,
) -> None:
    """Compare the benchmark runs at or under PATHS. A report that contradicts its own log is refused.

    By default it prints the tables and writes nothing.

    \b
    Examples:
      dell report runs/sweep --out board.html
      dell report runs/sweep --against ewc --figures figures
      dell report runs/grid --against "sprite learner.lr=1e-3"
    """
    from dellcli.reporting.compare import gather, writer_for
    from dellcli.reporting.export import write_figures
    from dellcli.reporting.leaderboard import leaderboard
    from dellcli.reporting.rankings import ranking_tables

    writers, reports = {path: writer_for(path) for path in outs}, gather(paths)
    if verify:
        result = files.document("verification", {"verified": list(map(str, reports))})
        return show(result, as_json, closing=f"Reports that agree with their logs: {len(reports)} of {len(reports)}.")
    if clash := [path for path in outs if path.resolve() in reports]:
        raise DellError(f"{clash[0]} is one of the reports to compare. Choose another --out.")
    if figures and figures.is_file():
        raise DellError(f"--figures needs a folder, and {figures} is a file.")
    board = leaderboard(list(reports.values()), against)
    for path, writer in writers.items():
        files.write_bytes(path, writer(board).encode())
    written = [f"Wrote {path}" for path in outs]
    if figures:
        written += [f"Wrote {path}.pdf, .png and .csv" for path in write_figures(board, figures)]
    show(board.document(), as_json, ranking_tables(board), "\n".join(written))
