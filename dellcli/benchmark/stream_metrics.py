"""A stream's metrics, as pure functions of its log."""

import math
from collections.abc import Sequence
from statistics import fmean, median

from dellcli.benchmark.metrics import References, mean
from dellcli.benchmark.stream_records import PROMPT, LastVisit, StreamLog, StreamMetrics, VisitLog
from dellcli.benchmark.transfer import revisit_gain


def last_cycle(log: StreamLog, references: References) -> list[LastVisit]:
    """Each game's last visit. A game that `references` lacks has no normalised score."""
    last = []
    for game, visit in {visit.game: visit for visit in log.visits}.items():
        score = visit_score(visit)
        last.append(
            LastVisit(
                game=game,
                score=score,
                episodes=len(visit.scores),
                normalised=references[game].normalise(score) if score is not None and game in references else None,
                points_per_1000_steps=1000 * visit.points / visit.steps,
            )
        )
    return last


def visit_score(visit: VisitLog) -> float | None:
    """The mean of the episodes that ended in the visit."""
    return fmean(visit.scores) if visit.scores else None


def visits_after_lesson(visits: Sequence[str], game: str, visit_steps: int, learn_steps: int) -> list[int]:
    """The places of the game's visits that begin once it has had the steps of its first lesson."""
    own = [place for place, name in enumerate(visits) if name == game]
    return own[math.ceil(learn_steps / visit_steps) :]


def stream_revisit_gain(log: StreamLog, references: References, learn_steps: int) -> float | None:
    """A visit's score is a mean over all of it, so those that hold the first lesson would count its gain too."""
    games = [visit.game for visit in log.visits]
    gains = []
    for game in dict.fromkeys(games):
        later = visits_after_lesson(games, game, log.visits[0].steps, learn_steps)
        scores = [score for place in later if (score := visit_score(log.visits[place])) is not None]
        gains.append(revisit_gain(scores, references.get(game)))
    return mean(gains)


def stream_metrics(log: StreamLog, last: list[LastVisit], references: References, learn_steps: int) -> StreamMetrics:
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
    taken = steps - sum(visit.missed_steps for visit in log.visits)
    busy_ms = [(each.steps - each.missed_steps) * ms for each in log.visits if (ms := each.times.mean_ms) is not None]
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
            visit.task is not None and stretches[-1][1] != visit.game
            for visit, stretches in zip(log.visits, log.stretches(), strict=True)
        ),
        worst_p99_ms=max(visit.times.p99_ms for visit in log.visits),
        slowest_ms=max(visit.times.slowest_ms for visit in log.visits),
        late_share=sum(visit.times.late for visit in log.visits) / taken,
        MS=log.sizes.model_mb if log.sizes else None,
        BS=log.sizes.buffer_kb if log.sizes else None,
        MI=sum(busy_ms) / taken if busy_ms else None,
        revisit_gain=stream_revisit_gain(log, references, learn_steps),
    )
