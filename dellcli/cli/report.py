"""`dell report`."""

from pathlib import Path

import click

from dellcli.cli import flags
from dellcli.cli.output import show
from dellcli.errors import DellError
from dellcli.storage import files


@click.command()
@click.argument("paths", type=flags.PATH, nargs=-1, required=True)
@click.option("--out", "outs", type=flags.PATH, multiple=True, help="A .json, .csv, .md, .tex or .html file to write.")
@click.option("--verify", is_flag=True, help="Only check that each report's metrics follow from its log.")
@flags.as_json
def report(paths: tuple[Path, ...], outs: tuple[Path, ...], verify: bool, as_json: bool) -> None:
    """Compare the benchmark runs at or under PATHS. A report that contradicts its own log is refused."""
    from dellcli.reporting.compare import gather, writer_for
    from dellcli.reporting.leaderboard import leaderboard, ranking_tables

    writers, reports = {path: writer_for(path) for path in outs}, gather(paths)
    if verify:
        result = files.document("verification", {"verified": list(map(str, reports))})
        return show(result, as_json, closing=f"Reports that agree with their logs: {len(reports)} of {len(reports)}.")
    if clash := [path for path in outs if path.resolve() in reports]:
        raise DellError(f"{clash[0]} is one of the reports to compare. Choose another --out.")
    board = leaderboard(list(reports.values()))
    for path, writer in writers.items():
        files.write_bytes(path, writer(board, list(reports.values())).encode())
    show(board.document(), as_json, ranking_tables(board), "\n".join(f"Wrote {path}" for path in outs))
