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


def played_scores(run: AnyReport) -> dict[str, list[float]]:
    """The scores of all its episodes, by where they were played."""
    if isinstance(run, StreamReport):
        return {f"visit {n}, {each.game}": [*each.scores, each.points] for n, each in enumerate(run.visits, 1)}
    scores: dict[str, list[float]] = {}
    for number, session in enumerate(run.sessions, 1):
        for name, lesson in ((session.game, session), (f"{session.game} from nothing", session.baseline)):
            if lesson:
                place = f"session {number}, {name}"
                scores |= {f"{place}, at {each.steps:,} steps": each.scores for each in lesson.checkpoints[:-1]}
                scores[place] = lesson.scores
    scores |= {f"closing pass, {each.game}": each.scores for each in run.closing}
    for number, row in enumerate(run.matrix):
        scores |= {f"matrix after {number} lessons, {game}": each for game, each in row.scores.items()}
    return scores


def mark_sequential(folder: Path) -> None:
    """Say in a run's report that its sweep adds seeds until there is a verdict, so that any copy is judged for that."""
    report = read_report(folder)
    if not report.sequential:
        path = folder / workfolder.REPORT
        files.write_document(path, report.kind, files.read_document(path, report.kind) | {"sequential": True})
