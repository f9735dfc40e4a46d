"""A stream's log and its report. A field with a default is one that the first reports do not state."""

from typing import Any, ClassVar, Literal

from dellcli.agent.deployed.learning import Change
from dellcli.agent.saved import Sizes
from dellcli.benchmark.records import Record, RunConfig
from dellcli.benchmark.references import Reference, shipped_references

PROTOCOL_VERSION = 2
PROMPT = 50  # steps, within which a change should be noticed
STEP_MS = 1000 / 15  # four frames of a console


class StepTimes(Record):
    """Of the agent's own work in a step, by the clock."""

    median_ms: float
    p99_ms: float
    slowest_ms: float
    late: int  # the steps that took longer than a step lasts
    mean_ms: float | None = None


class VisitLog(Record):
    game: str
    steps: int
    points: float
    scores: list[float]  # of the episodes that ended. The change of game cuts the last one short
    changes: list[Change]  # each with its step in this visit
    task: int | None  # at its end
    restarted: bool  # whether the agent was started just before it, so that it had no change to notice
    times: StepTimes


class StreamLog(Record):
    visits: list[VisitLog]
    sizes: Sizes | None = None  # of the stored agent, at the end

    def first_games(self) -> dict[int, str]:
        """The game in which each task was opened. A number is used again if its task was never stored."""
        return {change.task: visit.game for visit in self.visits for change in visit.changes if change.new}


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


class StreamConfig(RunConfig):
    visit_steps: int
    delay: int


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
