"""A stream's log and its report. A field with a default is one that the first reports do not state."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from dellcli.agent.deployed.learning import Change
from dellcli.agent.saved import Sizes
from dellcli.benchmark.records import Record, RunConfig
from dellcli.benchmark.references import Reference, shipped_references

PROTOCOL_VERSION = 2
PROMPT = 50  # steps, within which a change should be noticed


class StepTimes(Record):
    """Of the agent's own work in a step, by the clock."""

    median_ms: float
    p99_ms: float
    slowest_ms: float
    late: int  # the steps that took longer than a step lasts
    mean_ms: float | None = None


class VisitChange(Change):
    """With its step in the visit. The number of a task that was never stored is used again, so it names no game."""

    opened_in: str | None = None  # the game in which the task was opened


class VisitLog(Record):
    game: str
    steps: int
    points: float
    scores: list[float]  # of the episodes that ended. The change of game cuts the last one short
    changes: list[VisitChange]
    task: int | None  # at its end
    restarted: bool  # whether the agent was started just before it, so that it had no change to notice
    times: StepTimes
    missed_steps: int = 0  # in real time, those of its steps that passed while the agent was thinking


class StreamLog(Record):
    visits: list[VisitLog]
    tasks_opened_in: dict[int, str] = {}  # the game in which each of the agent's tasks was opened
    sizes: Sizes | None = None  # of the stored agent, at the end

    def stretches(self) -> Iterator[list[tuple[int, str | None]]]:
        """For each visit, the step from which each task played, and the game in which that task was opened."""
        last_openings = {change.task: visit.game for visit in self.visits for change in visit.changes if change.new}
        playing: str | None = None
        for visit in self.visits:
            starts = [(0, None if visit.restarted else playing)]
            starts += [(each.step, each.opened_in or last_openings.get(each.task)) for each in visit.changes]
            playing = starts[-1][1]
            yield starts


class LastVisit(Record):
    game: str
    score: float | None
    episodes: int
    normalised: float | None
    points_per_1000_steps: float


class StreamMetrics(Record):
    last_cycle_score: float | None  # the median of the games' normalised scores
    normalised_games: int
    changes: int
    noticed_promptly: int
    never_noticed: int
    median_steps_to_notice: float | None
    false_changes: int
    false_changes_per_100k_steps: float
    second_looks: int  # that corrected the agent's first choice of task
    visits_under_another_games_task: int
    worst_p99_ms: float
    slowest_ms: float
    late_share: float
    MS: float | None = None
    BS: float | None = None
    MI: float | None = None
    revisit_gain: float | None = None


class StreamConfig(RunConfig):
    visit_steps: int
    realtime: bool = False


class StreamReport(StreamLog):
    """What `dell bench --stream` writes to report.json."""

    kind: ClassVar[str] = "stream-report"

    format: Literal["dell-stream-report"] = "dell-stream-report"
    format_version: Literal[1] = 1
    protocol_version: int
    metrics: StreamMetrics
    last_cycle: list[LastVisit]
    references: dict[str, Reference] | None = None
    overlap: list[str]
    config: StreamConfig
    provenance: dict[str, Any]
    sequential: bool = False  # as in the report of sessions

    def known_references(self) -> dict[str, Reference]:
        """Those that it states, or else those that its config names. A minimum measured on the spot may be lost."""
        known = self.references or self.config.references or shipped_references()
        return {game: known[game] for game in self.config.schedule.names if game in known}
