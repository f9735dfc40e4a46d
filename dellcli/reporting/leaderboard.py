"""Ranking runs, but only those that met the same conditions."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations, pairwise
from pathlib import Path

from pydantic import BaseModel, Field, computed_field

from dellcli.benchmark.meanings import LACKING, MEASURES, check_rankable
from dellcli.benchmark.reports import AnyReport
from dellcli.benchmark.sequential import sequential_verdicts
from dellcli.benchmark.statistics import FEWEST_FOR_INTERVAL, verdicts
from dellcli.benchmark.stream_records import StreamReport
from dellcli.benchmark.transfer import CHECKPOINT_PROTOCOL, USUAL_CHECKPOINTS
from dellcli.errors import DellError, suggest
from dellcli.reporting.comparison import Comparison, compare_rows
from dellcli.reporting.finding import Unfinished, sequential_runs
from dellcli.reporting.labels import answers_to, labels, setup_of
from dellcli.reporting.measures import GameScore, game_scores, headline
from dellcli.reporting.rows import Row, make_row
from dellcli.reporting.table import quoted
from dellcli.reporting.tables import reference_notes
from dellcli.storage import files
from dellcli.storage.files import Json

log = logging.getLogger(__name__)

Reports = Mapping[Path, AnyReport]


class Group(BaseModel):
    conditions: Json
    headline: str  # the metric that ranks its rows and decides its verdicts
    rows: list[Row]  # the best first
    gaps: list[Comparison] = []  # of each row over the next
    notes: list[str]  # about the references
    sequential: bool = False  # whether seeds were added while rows were tied, which its verdicts allow for

    @property
    def games(self) -> list[GameScore]:
        """The first run's, for the names and references that all runs share."""
        return game_scores(self.rows[0].runs[0])

    @property
    def better(self) -> int:
        """The sign of a change for the better in its headline."""
        return MEASURES[self.headline].better

    @property
    def own_score(self) -> str:
        """The final score that ranks such runs, unless the user chooses another metric."""
        return headline(self.rows[0].runs[0])

    @property
    def is_by_score(self) -> bool:
        return self.headline == self.own_score

    def known(self, metrics: Iterable[str]) -> list[str]:
        return [metric for metric in metrics if any(row.metrics.get(metric) for row in self.rows)]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def decided(self) -> bool:
        """Whether every pair of rows has a verdict."""
        return len(self.rows) > 1 and bool(self.known([self.headline])) and not self.ties()

    def ties(self) -> list[tuple[Row, Row]]:
        """The pairs that have no verdict. The higher row of each comes first."""
        ranked = self.rows if self.known([self.headline]) else []
        return [
            (upper, lower)
            for upper, lower in combinations(ranked, 2)
            if lower.label not in upper.ahead_of and upper.label not in lower.ahead_of
        ]

    def tied(self) -> list[Row]:
        """The rows that have no verdict against some other."""
        labels = {row.label for pair in self.ties() for row in pair}
        return [row for row in self.rows if row.label in labels]


class Leaderboard(BaseModel):
    intervals: str = f"95%, over whole runs, from {FEWEST_FOR_INTERVAL} seeds"
    groups: list[Group]
    comparisons: list[Comparison] = []
    unfinished: list[Unfinished] = []
    columns: list[str] = Field([], exclude=True)  # the metrics that the user chose for the main tables

    def document(self) -> Json:
        return files.document("leaderboard", self.model_dump(by_alias=True))


def conditions(report: AnyReport) -> Json:
    """All that runs must share to be ranked together."""
    config = report.config
    versions = {key: version for key, version in config.behaviour.items() if key.startswith("environment:")}
    shared = {
        "protocol_version": report.protocol_version,
        "sessions": config.schedule.sessions,
        "references": {
            game.name: game.reference and [game.minimum, game.maximum, game.reference.flaw()]
            for game in game_scores(report)
        },
        "overlap": report.overlap,
        "screen": config.screen,
        "delay": config.delay,
        "episode_steps": config.episode_steps,
        "environment": config.fingerprints.get("environment source"),
        "environment_behaviour": {key: version for key, version in versions.items() if version != 1},
    }
    if isinstance(report, StreamReport):
        return shared | {"stream": True} | config.model_dump(include={"learn_steps", "visit_steps", "realtime"})
    hints = {game.name: [game.type, game.description] for game in config.schedule.games if report.config.hints}
    if report.protocol_version in (3, 4) and report.metrics.forward_transfer is None:
        # It was played as the next is, and `measured` derives the other metrics that changed.
        shared["protocol_version"] = CHECKPOINT_PROTOCOL
    # The area under a curve depends on how many points it has.
    has_baselines = any(session.baseline for session in report.sessions)
    is_unusual = has_baselines and report.config.checkpoints not in (0, USUAL_CHECKPOINTS)
    shared |= {"hint_texts": hints, "checkpoints": report.config.checkpoints if is_unusual else None}
    return shared | config.model_dump(include={"learn_steps", "episodes", "switch", "hints"})


def leaderboard(
    reports: Reports,
    unfinished: Sequence[Unfinished] = (),
    against: str | None = None,
    rename: Mapping[str, str] | None = None,
    columns: Sequence[str] = (),
    metric: str | None = None,
) -> Leaderboard:
    if metric is not None:
        check_rankable(metric)
    if unknown := [column for column in columns if column not in MEASURES]:
        raise DellError(f"--columns: there is no metric '{unknown[0]}'.{suggest(unknown[0], MEASURES)}")
    groups = [_group(_rows(runs), metric) for runs in _grouped(reports, conditions)]
    if metric and not any(group.known([metric]) for group in groups):
        needs = " ".join(
            f"Perhaps {LACKING[need]}" for need in MEASURES[metric].needs if need in ("baseline", "matrix")
        )
        raise DellError(f"--metric: none of these runs has {metric}. {needs}".strip())
    groups.sort(key=lambda group: ("stream" in group.conditions, -group.conditions["protocol_version"]))
    _rename(groups, rename or {})
    sequential = sequential_runs(reports)
    for number, group in enumerate(groups, 1):
        group.sequential = any(path in sequential for row in group.rows for path in row.paths)
        judge = sequential_verdicts if group.sequential else verdicts
        for winner, loser in sorted(judge([group.better * row.values(group.headline) for row in group.rows])):
            group.rows[winner].ahead_of.append(group.rows[loser].label)
        if group.known([group.headline]):
            group.gaps = [_compare(number, group, upper, lower) for upper, lower in pairwise(group.rows)]
    comparisons = [] if against is None else _comparisons(groups, against)
    return Leaderboard(groups=groups, comparisons=comparisons, unfinished=list(unfinished), columns=list(columns))


def single_run_group(report: AnyReport) -> Group:
    """One run as a group, for the charts on its page."""
    return _group([make_row(report.config.method, {Path(): report})])


def _grouped(reports: Reports, key: Callable[[AnyReport], Json]) -> list[Reports]:
    """In an order that only the keys decide."""
    groups: dict[str, dict[Path, AnyReport]] = {}
    for path, report in reports.items():
        groups.setdefault(json.dumps(key(report), sort_keys=True), {})[path] = report
    return [groups[text] for text in sorted(groups)]


def _rows(reports: Reports) -> list[Row]:
    entries = _grouped(reports, lambda report: setup_of(report).facts)
    names = labels([next(iter(runs.values())) for runs in entries])
    return [make_row(name, runs) for name, runs in zip(names, entries, strict=True)]


def _group(rows: list[Row], chosen: str | None = None) -> Group:
    metric = chosen or headline(rows[0].runs[0])
    better = MEASURES[metric].better
    rows.sort(key=lambda row: (row.mean(metric) is None, -better * (row.mean(metric) or 0), row.label))
    notes = reference_notes([run for row in rows for run in row.runs])
    return Group(conditions=conditions(rows[0].runs[0]), headline=metric, rows=rows, notes=notes)


def _rename(groups: list[Group], names: Mapping[str, str]) -> None:
    chosen = [(row, new) for old, new in names.items() for row in _each_named(groups, old, "--rename") if row]
    for row, new in chosen:
        row.label = new
    for group in groups:
        taken = [row.label for row in group.rows]
        if twice := [name for name in names.values() if taken.count(name) > 1]:
            raise DellError(f"--rename would call two rows {quoted(twice[0])}.")


def _compare(number: int, group: Group, row: Row, against: Row) -> Comparison:
    return compare_rows(number, row, against, group.headline, len(group.rows), group.is_by_score)


def _comparisons(groups: list[Group], against: str) -> list[Comparison]:
    """Every row against the one that `against` names, in each group that has it."""
    baselines = _each_named(groups, against, "--against")
    home = next(group for group, baseline in zip(groups, baselines, strict=True) if baseline)
    found, apart = [], []
    for number, (group, baseline) in enumerate(zip(groups, baselines, strict=True), 1):
        if baseline:
            found += [_compare(number, group, row, baseline) for row in group.rows if row is not baseline]
        else:
            apart.append(f"Group {number} is not compared with {quoted(against)}: it differs in {unlike(group, home)}.")
    if not found:
        raise DellError(" ".join([f"No other method ran under the same conditions as {quoted(against)}.", *apart]))
    for line in apart:
        log.warning(line)
    return found


def unlike(group: Group, other: Group) -> str:
    """The conditions in which two groups differ."""
    if group.conditions.keys() != other.conditions.keys():
        return "the kind of run"
    return ", ".join(key for key, value in group.conditions.items() if value != other.conditions[key])


def _each_named(groups: list[Group], name: str, flag: str) -> list[Row | None]:
    found = [_named(group, name, flag) for group in groups]
    if not any(found):
        known = (row.label for group in groups for row in group.rows)
        raise DellError(f"{flag}: no run is of {quoted(name)}.{suggest(name, known)}")
    return found


def _named(group: Group, name: str, flag: str) -> Row | None:
    rows = [row for row in group.rows if row.label == name]
    rows = rows or [row for row in group.rows if answers_to(row.setup, name)]
    if len(rows) > 1:
        choices = ", ".join(quoted(row.label) for row in rows)
        raise DellError(f"{flag}: {quoted(name)} fits several rows. Name one of them: {choices}.")
    return rows[0] if rows else None
