"""The stored report of either kind of run."""

from pathlib import Path

from dellcli.benchmark.records import Report
from dellcli.benchmark.stream_records import StreamReport
from dellcli.errors import validate
from dellcli.storage import files, workfolder

AnyReport = Report | StreamReport


def report_type(text: bytes) -> type[AnyReport] | None:
    """The kind of report that a file says it is. It goes by the text, so that a damaged report is still told."""
    return next((each for each in (Report, StreamReport) if f'"dell-{each.kind}"'.encode() in text), None)


def read_report(path: Path) -> AnyReport:
    """Read a report, or that of a run's folder."""
    path = path / workfolder.REPORT if path.is_dir() else path
    record = report_type(path.read_bytes() if path.is_file() else b"") or Report
    return validate(record, files.read_document(path, record.kind), path)


def mark_sequential(folder: Path) -> None:
    """Say in a run's report that its sweep adds seeds until there is a verdict, so that any copy is judged for that."""
    report = read_report(folder)
    if not report.sequential:
        path = folder / workfolder.REPORT
        files.write_document(path, report.kind, files.read_document(path, report.kind) | {"sequential": True})
