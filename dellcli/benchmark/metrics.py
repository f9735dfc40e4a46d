"""Metrics, as pure functions of the session log."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from statistics import fmean, median

from dellcli.benchmark.records import CurvePoint, GameResult, Log, Metrics, Session
from dellcli.benchmark.references import Reference
from dellcli.benchmark.schedule import Schedule

References = Mapping[str, Reference]


def mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def game_results(log: Log, schedule: Schedule, references: References) -> list[GameResult]:
    final = {closing.game: fmean(closing.scores) for closing in log.closing}
    return [
        GameResult(
            **references[game.name].model_dump(include=set(Reference.model_fields)),
            name=game.name,
            type=game.type,
            final_score=final[game.name],
            final_normalised=references[game.name].normalise(final[game.name]),
            excluded=references[game.name].flaw(),
            mar_from_closing=_evaluated(log, game.name) is None,
        )
        for game in schedule.games
    ]


def compute_metrics(log: Log, games: list[GameResult]) -> Metrics:
    rewards = [game.final_score if (mar := _evaluated(log, game.name)) is None else mar for game in games]
    final = [game.final_normalised for game in games if game.final_normalised is not None]
    lessons = [session for session in log.sessions if session.mode == "learn"]
    visits = [game == chosen for game, chosen in revisits(log)]
    return Metrics(
        MS=log.sessions[-1].sizes.model_mb,
        MI=fmean(session.inference_ms for session in log.sessions),
        LS=len(lessons),
        MG=_growth([log.initial_sizes.model_mb, *(lesson.sizes.model_mb for lesson in lessons)]),
        BS=log.sessions[-1].sizes.buffer_kb,
        BG=_growth([log.initial_sizes.buffer_kb, *(lesson.sizes.buffer_kb for lesson in lessons)]),
        MAR=rewards,
        TNMR=mean(game.normalise(reward) for game, reward in zip(games, rewards, strict=True)),
        final_TNMR=mean(final),
        final_TNMR_median=median(final) if final else None,
        forgetting=mean(_forgotten(lessons, game) for game in games),
        identification_accuracy=mean(visits) if log.identifies else None,
        forward_transfer=mean(gain for _, gain in transfers(log, games)),
        learn_steps=sum(lesson.learn_steps for lesson in lessons),
        learn_seconds=sum(lesson.learn_seconds for lesson in lessons),
    )


def _evaluated(log: Log, game: str) -> float | None:
    return mean(fmean(each.scores) for each in log.sessions if (each.game, each.mode) == (game, "evaluate"))


def _growth(sizes: list[float]) -> float:
    return mean(100 * (after - before) / before for before, after in pairwise(sizes) if before) or 0.0


def _forgotten(lessons: list[Session], game: GameResult) -> float | None:
    learned = [game.normalise(fmean(lesson.scores)) for lesson in lessons if lesson.game == game.name]
    if not learned or learned[-1] is None or game.final_normalised is None:
        return None
    return learned[-1] - game.final_normalised


def with_owners(log: Log) -> Iterator[tuple[Session, dict[int, str]]]:
    """Each session, and the game on which each task had been learned when it began."""
    owners: dict[int, str] = {}
    for session in log.sessions:
        yield session, owners
        if session.outcome in ("new", "replaced"):
            owners = owners | {session.task: session.game}


def revisits(log: Log) -> Iterator[tuple[str, str | None]]:
    """For each later visit, the game and what it was taken for. None is "unknown"."""
    seen = set()
    for session, owners in with_owners(log):
        if session.game in seen:
            identity = session.identity
            yield (
                session.game,
                owners.get(identity.task) if identity.known and identity.task is not None else None,
            )
        seen.add(session.game)


def curve_area(curve: list[CurvePoint], start: float) -> float:
    """The curve's mean height. Where no episode ended, it stays as it was."""
    area, steps, height = 0.0, 0, start
    for point in curve:
        height = height if point.score is None else point.score
        area, steps = area + height * (point.steps - steps), point.steps
    return area / steps if steps else start


def transfers(log: Log, games: list[GameResult]) -> Iterator[tuple[Session, float]]:
    """The normalised gain in area over learning from nothing, for each lesson that has such a baseline."""
    by_name = {game.name: game for game in games}
    for session in log.sessions:
        if session.baseline:
            game = by_name[session.game]
            ours = game.normalise(curve_area(session.curve, game.min_reward))
            scratch = game.normalise(curve_area(session.baseline.curve, game.min_reward))
            if ours is not None and scratch is not None:
                yield session, ours - scratch
