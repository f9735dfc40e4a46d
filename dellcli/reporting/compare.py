"""`dell report`: comparing runs, and writing their comparison."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from dellcli.config import Options
from dellcli.errors import DellError
from dellcli.reporting import tidy
from dellcli.reporting.export import write_figures
from dellcli.reporting.finding import gather, unfinished
from dellcli.reporting.latex import to_latex
from dellcli.reporting.leaderboard import Leaderboard, leaderboard
from dellcli.reporting.page import comparison_page
from dellcli.reporting.rankings import ranking_tables
from dellcli.reporting.table import Table, to_csv, to_markdown
from dellcli.storage import files

Writer = Callable[[Leaderboard, Path], str]

WRITERS: dict[str, Writer] = {
    "json": lambda board, path: files.to_json(board.document()),
    "csv": lambda board, path: to_csv(Table.of("Runs", tidy.runs(board))),
    "md": lambda board, path: "\n".join(map(to_markdown, ranking_tables(board))),
    "tex": lambda board, path: to_latex(ranking_tables(board, in_words=True), prefix=path.stem),
    "html": lambda board, path: comparison_page(board),
}


class ReportFlags(Options):
    paths: tuple[Path, ...]
    against: str | None = None
    metric: str | None = None
    columns: tuple[str, ...] = ()
    rename: dict[str, str] = {}
    out: tuple[Path, ...] = ()
    figures: Path | None = None


class Compared(NamedTuple):
    board: Leaderboard
    figures: list[Path]  # without their suffixes


def compare(flags: ReportFlags) -> Compared:
    writers = {path: _writer_for(path) for path in flags.out}
    reports = gather(flags.paths)
    if clash := [path for path in flags.out if path.resolve() in reports]:
        raise DellError(f"{clash[0]} is one of the reports to compare. Choose another --out.")
    if flags.figures and flags.figures.is_file():
        raise DellError(f"--figures needs a folder, and {flags.figures} is a file.")
    board = leaderboard(reports, unfinished(flags.paths), flags.against, flags.rename, flags.columns, flags.metric)
    for path, writer in writers.items():
        files.write_bytes(path, writer(board, path).encode())
    return Compared(board, write_figures(board, flags.figures) if flags.figures else [])


def _writer_for(path: Path) -> Writer:
    if (kind := path.suffix.lower().lstrip(".")) not in WRITERS:
        raise DellError(f"Cannot tell the format of {path}. End it in .{', .'.join(WRITERS)}.")
    return WRITERS[kind]
