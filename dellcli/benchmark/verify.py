"""Checking that a report's figures follow from its own session log."""

import math
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from dellcli.benchmark.metrics import compute_metrics, game_results
from dellcli.benchmark.records import PROTOCOL_VERSION, Report
from dellcli.benchmark.references import shipped_references


def mismatches(report: Report) -> Iterator[str]:
    """Under the protocol that the report names, so that a later rule or metric never rejects it."""
    if not 1 <= report.protocol_version <= PROTOCOL_VERSION:
        yield f"it follows protocol version {report.protocol_version}, which needs a later DeLL"
        return
    config, lessons = report.config, [session for session in report.sessions if session.mode == "learn"]
    names = config.schedule.names
    if (
        not report.sessions
        or [session.game for session in report.sessions] != config.schedule.sessions
        or not [closing.game for closing in report.closing] == [game.name for game in report.games] == names
        or (config.alpha, config.beta) != (len(names), len(report.sessions))
        or set(config.schedule.sessions) != set(names)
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
    if any(game.episode_steps != config.episode_steps for game in report.games):
        yield "its references were measured under another limit on episodes"
    games = game_results(report, config.schedule, {game.name: game for game in report.games})
    shipped = {} if config.references or config.episode_steps else shipped_references()
    for stated, found in zip(report.games, games, strict=True):
        derived = found.model_dump(include=stated.model_fields_set)
        yield from _compare(stated.model_dump(), derived, f"{stated.name}'s ", "its log gives")
        if stated.name in shipped:
            yield from _compare(
                stated.model_dump(), shipped[stated.name].model_dump(), f"{stated.name}'s ", "DeLL ships"
            )
    # A metric that was added after the report was written is unset in it.
    metrics = compute_metrics(report, games, config.switch, report.protocol_version)
    yield from _compare(
        report.metrics.model_dump(), metrics.model_dump(include=report.metrics.model_fields_set), "", "its log gives"
    )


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
