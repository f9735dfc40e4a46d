"""A stream's log, and the report that follows from it."""

from statistics import fmean, median

from pydantic import BaseModel

from dellcli.agent.learning import Change
from dellcli.benchmark.references import Reference
from dellcli.storage.files import Json

KIND = "stream-report"
PROTOCOL_VERSION = 1
PROMPT = 50  # steps, within which a change should be noticed
STEP_MS = 1000 / 15  # four frames of a console


class StepTimes(BaseModel):
    """Of the agent's own work in a step, by the clock."""

    median_ms: float
    p99_ms: float
    slowest_ms: float
    late: int  # the steps that took longer than a step lasts


class VisitLog(BaseModel):
    game: str
    steps: int
    points: float
    scores: list[float]  # of the episodes that ended. The change of game cuts the last one short
    changes: list[Change]  # each with its step in this visit
    task: int | None  # at its end
    restarted: bool  # whether the agent was started just before it, so that it had no change to notice
    times: StepTimes


class StreamLog(BaseModel):
    visits: list[VisitLog] = []

    def first_games(self) -> dict[int, str]:
        """The game in which each task was opened. A number is used again if its task was never stored."""
        return {change.task: visit.game for visit in self.visits for change in visit.changes if change.new}


class LastVisit(BaseModel):
    game: str
    score: float | None
    episodes: int
    normalised: float | None
    points_per_1000_steps: float


class StreamMetrics(BaseModel):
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


class StreamReport(StreamLog):
    protocol_version: int = PROTOCOL_VERSION
    metrics: StreamMetrics
    last_cycle: list[LastVisit]
    overlap: list[str]
    config: Json
    provenance: Json


def last_cycle(log: StreamLog, references: dict[str, Reference]) -> list[LastVisit]:
    """Each game's last visit."""
    return [
        LastVisit(
            game=game,
            score=fmean(visit.scores) if visit.scores else None,
            episodes=len(visit.scores),
            normalised=references[game].normalise(fmean(visit.scores)) if visit.scores else None,
            points_per_1000_steps=1000 * visit.points / visit.steps,
        )
        for game, visit in {visit.game: visit for visit in log.visits}.items()
    ]


def compute_metrics(log: StreamLog, last: list[LastVisit]) -> StreamMetrics:
    """The agent's first turn after a change of game notices it. Every other turn but a second look is false."""
    waits: list[int | None] = []
    false_changes = 0
    for before, visit in zip([None, *log.visits], log.visits, strict=False):
        turns = [change for change in visit.changes if change.reason != "second look"]
        changed = before is not None and before.game != visit.game
        if changed and not visit.restarted:
            waits.append(turns[0].step if turns else None)
        false_changes += len(turns[1:] if changed or visit.restarted else turns)
    noticed = [wait for wait in waits if wait is not None]
    normalised = [each.normalised for each in last if each.normalised is not None]
    steps = sum(visit.steps for visit in log.visits)
    owners = log.first_games()
    return StreamMetrics(
        last_cycle_score=median(normalised) if normalised else None,
        normalised_games=len(normalised),
        changes=len(waits),
        noticed_promptly=sum(wait <= PROMPT for wait in noticed),
        never_noticed=len(waits) - len(noticed),
        median_steps_to_notice=median(noticed) if noticed else None,
        false_changes=false_changes,
        false_changes_per_100k_steps=100_000 * false_changes / steps,
        second_looks=sum(change.reason == "second look" for visit in log.visits for change in visit.changes),
        visits_under_another_games_task=sum(
            visit.task is not None and owners.get(visit.task) != visit.game for visit in log.visits
        ),
        worst_p99_ms=max(visit.times.p99_ms for visit in log.visits),
        slowest_ms=max(visit.times.slowest_ms for visit in log.visits),
        late_share=sum(visit.times.late for visit in log.visits) / steps,
    )
