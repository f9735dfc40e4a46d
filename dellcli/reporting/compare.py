"""`dell report`: finding runs, checking them, and writing their comparison."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from dellcli.benchmark.records import Report, read_report
from dellcli.benchmark.verify import mismatches
from dellcli.errors import DellError
from dellcli.reporting.leaderboard import Leaderboard
from dellcli.reporting.page import comparison_page
from dellcli.reporting.rankings import full_table, ranking_tables
from dellcli.reporting.table import to_csv, to_latex, to_markdown
from dellcli.storage import files, workfolder

WRITERS: dict[str, Callable[[Leaderboard], str]] = {
    "json": lambda board: files.to_json(board.document()),
    "csv": lambda board: to_csv(full_table(board)),
    "md": lambda board: "\n".join(map(to_markdown, ranking_tables(board))),
    "tex": lambda board: "\n".join(map(to_latex, ranking_tables(board))),
    "html": comparison_page,
}


def gather(paths: Sequence[Path]) -> dict[Path, Report]:
    """The reports at or under `paths`. One whose metrics do not follow from its log is refused."""
    reports = {}
    for path in paths:
        found = [path] if path.is_file() else list(_under(path))
        if not found:
            raise DellError(f"{path} holds no report of a finished `dell bench` run.")
        for file in found:
            reports[file.resolve()] = report = read_report(file)
            if faults := list(mismatches(report)):
                raise DellError(f"{file} is rejected: {'; '.join(faults[:5])}.")
    return reports


def _under(folder: Path) -> Iterator[Path]:
    """A damaged report must be refused rather than passed over, so kinds are told by the text."""
    for file in sorted(folder.rglob("[!.]*.json")):
        data = file.read_bytes()
        if b'"dell-report"' in data or (file.name == workfolder.REPORT and b'"dell-' not in data):
            yield file


def writer_for(path: Path) -> Callable[[Leaderboard], str]:
    if (kind := path.suffix.lower().lstrip(".")) not in WRITERS:
        raise DellError(f"Cannot tell the format of {path}. End it in .{', .'.join(WRITERS)}.")
    return WRITERS[kind]
