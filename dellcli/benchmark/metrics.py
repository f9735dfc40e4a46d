"""Metrics, as pure functions of the session log."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from statistics import fmean, median
from typing import cast

from dellcli.benchmark.atari_5 import predicted_median
from dellcli.benchmark.matrix import Matrix, backward_transfer, isolated_forgetting, over_largest, zero_shot_transfer
from dellcli.benchmark.records import PROTOCOL_VERSION, GameResult, Log, Metrics, Session
from dellcli.benchmark.references import Reference, human_normalised
from dellcli.benchmark.schedule import Schedule
from dellcli.benchmark.statistics import trimmed_mean
from dellcli.benchmark.transfer import lesson_ratio, revisit_gain, steps_to_match, transfers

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
            human_normalised=human_normalised(game.name, final[game.name], references[game.name].episode_steps),
            weak_maximum=references[game.name].is_dwarfed_by(final[game.name]),
        )
        for game in schedule.games
    ]


def compute_metrics(log: Log, games: list[GameResult], switch: str, protocol: int = PROTOCOL_VERSION) -> Metrics:
    rewards = [game.final_score if (mar := _evaluated(log, game.name)) is None else mar for game in games]
    final = [game.final_normalised for game in games if game.final_normalised is not None]
    lessons = [session for session in log.sessions if session.mode == "learn"]
    visits = [game == chosen for game, chosen in revisits(log, switch, protocol)]
    sizes = [log.initial_sizes, *(lesson.sizes for lesson in lessons)]
    errors = identification_errors(log, switch)
    taught = games_taught(log)
    normalised = normalised_matrix(log, games)
    relative = over_largest(score_matrix(log), taught)
    by_name = {game.name: game for game in games}
    return Metrics(
        MS=log.sessions[-1].sizes.model_mb,
        MI=fmean(session.inference_ms for session in log.sessions),
        LS=len(lessons),
        MG=_growth([each.model_mb for each in sizes]),
        BS=log.sessions[-1].sizes.buffer_kb,
        BG=_growth([each.buffer_kb for each in sizes]),
        MAR=rewards,
        TNMR=mean(game.normalise(reward) for game, reward in zip(games, rewards, strict=True)),
        final_TNMR=mean(final),
        final_TNMR_median=median(final) if final else None,
        forgetting=mean(_forgotten(lessons, game) for game in games),
        identification_accuracy=mean(visits) if log.identifies else None,
        forward_transfer=mean(gain for _, gain in transfers(log, by_name, protocol)),
        learn_steps=sum(lesson.learn_steps for lesson in lessons),
        learn_seconds=sum(lesson.learn_seconds for lesson in lessons),
        missed_new=errors[0] if log.identifies else None,
        false_unknown=errors[1] if log.identifies else None,
        MG_kb=mean(1000 * (after.model_mb - before.model_mb) for before, after in pairwise(sizes)),
        BG_kb=mean(after.buffer_kb - before.buffer_kb for before, after in pairwise(sizes)),
        probe_steps=sum(session.probe_steps or 0 for session in log.sessions),
        peak_mb=max((lesson.peak_mb for lesson in lessons if lesson.peak_mb), default=None),
        backward_transfer=backward_transfer(normalised, taught),
        isolated_forgetting=isolated_forgetting(relative, taught),
        zero_shot_transfer=zero_shot_transfer(normalised if protocol >= 4 else relative, taught),
        final_TNMR_trimmed=trimmed_score(games),
        plasticity_ratio=plasticity_ratio(log, games),
        atari_5_median=predicted_median({game.name: game.final_score for game in games}, games[0].episode_steps),
        steps_to_match=mean(steps_to_match(lesson, lesson.baseline, by_name[lesson.game]) for lesson in lessons),
        revisit_gain=mean_revisit_gain(log, games),
    )


def trimmed_score(games: list[GameResult]) -> float | None:
    final = [game.final_normalised for game in games if game.final_normalised is not None]
    return trimmed_mean(final) if final else None


def plasticity_ratio(log: Log, games: list[GameResult]) -> float | None:
    """The median, since a ratio with a small divisor can be huge."""
    by_name = {game.name: game for game in games}
    ratios = [lesson_ratio(session, by_name[session.game]) for session in log.sessions]
    known = [ratio for ratio in ratios if ratio is not None]
    return median(known) if known else None


def mean_revisit_gain(log: Log, games: list[GameResult]) -> float | None:
    lessons = [session for session in log.sessions if session.mode == "learn"]
    return mean(
        revisit_gain([fmean(each.scores) for each in lessons if each.game == game.name], game) for game in games
    )


def score_matrix(log: Log) -> Matrix:
    """Mean raw scores. It is empty for a run without --matrix."""
    games = log.matrix[0].scores if log.matrix else {}
    return {game: [fmean(row.scores[game]) for row in log.matrix] for game in games}


def normalised_matrix(log: Log, games: list[GameResult]) -> Matrix:
    """Of the games that can be normalised. Their scale is the same for every method."""
    matrix = score_matrix(log)
    counted = [game for game in games if game.name in matrix and not game.excluded]
    return cast(Matrix, {game.name: [*map(game.normalise, matrix[game.name])] for game in counted})


def games_taught(log: Log) -> list[str]:
    return [session.game for session in log.sessions if session.mode == "learn"]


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


def revisits(log: Log, switch: str, protocol: int) -> Iterator[tuple[str, str | None]]:
    """For each later visit, the game and what it was taken for. None is "unknown".

    Under the paper's rule the nearest task plays whatever the mapper thinks of it, so there it is never "unknown".
    """
    seen, heeds_unknown = set(), switch != "score" or protocol == 1
    for session, owners in with_owners(log):
        if session.game in seen:
            task = session.identity.task
            unknown = heeds_unknown and not session.identity.known
            yield session.game, None if task is None or unknown else owners.get(task)
        seen.add(session.game)


def identification_errors(log: Log, switch: str) -> tuple[float | None, float | None]:
    """The share of sessions of unlearned games that were taken for known, and of learned ones taken for new.

    Under the paper's rule it is the probe that decides which a game is. Under the others it is the mapper.
    """
    missed, false = [], []
    for session, owners in with_owners(log):
        known = session.mode == "evaluate" if switch == "score" else session.identity.known
        if session.game in owners.values():
            false.append(not known)
        elif owners:
            missed.append(known)
    return mean(missed), mean(false)
