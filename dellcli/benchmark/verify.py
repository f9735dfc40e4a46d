"""Checking that a report's figures follow from its own log."""

import math
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from dellcli.benchmark import records, stream_records
from dellcli.benchmark.metrics import References, compute_metrics, game_results
from dellcli.benchmark.records import Baseline, Config, Report, Session
from dellcli.benchmark.references import shipped_references, with_human_maxima
from dellcli.benchmark.reports import AnyReport
from dellcli.benchmark.stream_metrics import last_cycle, stream_metrics
from dellcli.benchmark.stream_records import StreamReport
from dellcli.training.checkpoints import checkpoint_steps


def mismatches(report: AnyReport) -> Iterator[str]:
    """A report's faults, under the protocol that it names, so that a later rule or metric never rejects it."""
    latest = records.PROTOCOL_VERSION if isinstance(report, Report) else stream_records.PROTOCOL_VERSION
    if not 1 <= report.protocol_version <= latest:
        yield f"it follows protocol version {report.protocol_version}, which needs a later DeLL"
    elif isinstance(report, Report):
        yield from _of_sessions(report)
    else:
        yield from _of_stream(report)


def _follows_schedule(report: AnyReport, played: list[str]) -> bool:
    config, names = report.config, report.config.schedule.names
    return (
        bool(played)
        and played == config.schedule.sessions
        and set(played) == set(names)
        and (config.alpha, config.beta) == (len(names), len(played))
    )


def _of_sessions(report: Report) -> Iterator[str]:
    config, lessons = report.config, [session for session in report.sessions if session.mode == "learn"]
    names = config.schedule.names
    if not (
        _follows_schedule(report, [session.game for session in report.sessions])
        and [closing.game for closing in report.closing] == [game.name for game in report.games] == names
    ):
        yield "the sessions, games or closing pass do not follow the schedule"
        return
    taught = [n for n, session in enumerate(report.sessions) if session.mode == "learn"]
    if [row.session for row in report.matrix] != ([None, *taught] if config.matrix else []) or any(
        {game: len(scores) for game, scores in row.scores.items()} != dict.fromkeys(names, config.episodes)
        for row in report.matrix
    ):
        yield "the matrix does not score every game before learning and after every lesson"
        return
    if report.matrix and any(report.matrix[-1].scores[each.game] != each.scores for each in report.closing):
        yield "the matrix's last row is not the closing pass"
    if any(len(each.scores) != config.episodes for each in (*report.sessions, *report.closing)):  # type: ignore[attr-defined]
        yield f"not every score has {config.episodes} episodes"
    if any(lesson.learn_steps > config.learn_steps for lesson in lessons):
        yield f"a session learned for more than {config.learn_steps:,} steps"
    if not all(_same(lesson.score_after_learning, fmean(lesson.scores)) for lesson in lessons):
        yield "a score_after_learning is not the mean of its episodes"
    if not all(
        _has_sound_checkpoints(each, config) for lesson in lessons for each in (lesson, lesson.baseline) if each
    ):
        yield f"a lesson does not have {config.checkpoints} even checkpoints that end with its own score"
    if any(game.episode_steps != config.episode_steps for game in report.games):
        yield "its references were measured under another limit on episodes"
    references = {game.name: game for game in report.games}
    games = game_results(report, config.schedule, references)
    for stated, found in zip(report.games, games, strict=True):
        yield from _against_log(stated, found, f"{stated.name}'s ")
    yield from _against_shipped(report, references)
    yield from _against_log(report.metrics, compute_metrics(report, games, config.switch, report.protocol_version))


def _has_sound_checkpoints(lesson: Session | Baseline, config: Config) -> bool:
    """A learner that does not expose its policy has none."""
    found = lesson.checkpoints
    return not found or (
        [each.steps for each in found] == checkpoint_steps(config.checkpoints, config.learn_steps)
        and all(len(each.scores) == config.episodes for each in found)
        and found[-1].scores == lesson.scores
    )


def _of_stream(report: StreamReport) -> Iterator[str]:
    if not _follows_schedule(report, [visit.game for visit in report.visits]):
        yield "the visits do not follow the schedule"
        return
    if any(not 0 < visit.steps == report.config.visit_steps for visit in report.visits):
        yield f"not every visit has {report.config.visit_steps:,} steps"
        return
    references = report.known_references()
    last = last_cycle(report, references)
    if [each.game for each in report.last_cycle] != [each.game for each in last]:
        yield "the last cycle does not hold each game once"
        return
    if report.references and references.keys() != set(report.config.schedule.names):
        yield "not every game has a reference"
    for stated, found in zip(report.last_cycle, last, strict=True):
        if stated.game not in references:  # an early report, which did not state it
            found.normalised = stated.normalised
        yield from _against_log(stated, found, f"{stated.game}'s ")
    yield from _against_shipped(report, references)
    yield from _against_log(report.metrics, stream_metrics(report, last, references, report.config.learn_steps))


def _against_log(stated: BaseModel, found: BaseModel, owner: str = "") -> Iterator[str]:
    """A field that was added after the report was written is unset in it, and is not compared."""
    return _compare(stated.model_dump(), found.model_dump(include=stated.model_fields_set), owner, "its log gives")


def _against_shipped(report: AnyReport, references: References) -> Iterator[str]:
    shipped = {} if report.config.references or report.config.episode_steps else shipped_references()
    if report.protocol_version >= (4 if isinstance(report, Report) else 2):
        shipped = with_human_maxima(shipped)
    for game, stated in references.items():
        if game in shipped:
            yield from _compare(stated.model_dump(), shipped[game].model_dump(), f"{game}'s ", "DeLL ships")


def _compare(stated: dict[str, Any], found: dict[str, Any], owner: str, source: str) -> Iterator[str]:
    for key, value in found.items():
        if not _same(stated[key], value):
            yield f"{owner}{key} is {stated[key]}, but {source} {value}"


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, list):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-12)
    return one == other
