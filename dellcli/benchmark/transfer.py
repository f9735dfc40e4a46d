"""What a lesson gains from earlier ones, as pure functions of its scores and of the same lesson from nothing."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from dellcli.benchmark.records import Baseline, Log, Session
from dellcli.benchmark.references import Reference
from dellcli.envs.budget import CurvePoint
from dellcli.training.checkpoints import Checkpoint

CHECKPOINT_PROTOCOL = 5  # earlier ones read forward transfer from the episodes that ended during a lesson
USUAL_CHECKPOINTS = 4  # where there are lessons from nothing
CLEAR_LEAD = 2.0  # in standard errors
LEAST_ROOM = 0.1  # of the area under the maximum. Over less, a gain would be mostly noise


def forward_transfer(lesson: Session, baseline: Baseline | None, game: Reference) -> float | None:
    """Wołczyk et al. (2021): the area gained over the lesson from nothing, over the area that it left to gain."""
    ours = area(lesson.checkpoints, game)
    theirs = area(baseline.checkpoints, game) if baseline else None
    if ours is None or theirs is None or 1 - theirs < LEAST_ROOM:
        return None
    return (ours - theirs) / (1 - theirs)


def area(checkpoints: Sequence[Checkpoint], game: Reference) -> float | None:
    """The mean normalised score of the checkpoints."""
    return game.normalise(fmean(fmean(each.scores) for each in checkpoints)) if checkpoints else None


def steps_to_match(lesson: Session, baseline: Baseline | None, game: Reference) -> int | None:
    """Those of the first checkpoint that reaches the final score from nothing.

    A lesson that never does counts with its whole budget, since leaving it out would flatter its method.
    """
    if not (lesson.checkpoints and baseline and _is_above_chance(baseline, game)):
        return None
    matching = [each for each in lesson.checkpoints if fmean(each.scores) >= fmean(baseline.scores)]
    return (matching[0] if matching else lesson.checkpoints[-1]).steps


def lesson_ratio(lesson: Session, game: Reference) -> float | None:
    """A lesson's lead over random play, over that of the same lesson from nothing. It needs no maximum."""
    if lesson.baseline is None or not _is_above_chance(lesson.baseline, game):
        return None
    return (fmean(lesson.scores) - game.min_reward) / (fmean(lesson.baseline.scores) - game.min_reward)


def _is_above_chance(baseline: Baseline, game: Reference) -> bool:
    """If it is not, a comparison with it would be one of noise."""
    error = game.chance_error(len(baseline.scores))
    return fmean(baseline.scores) - game.min_reward > CLEAR_LEAD * error


def revisit_gain(scores: Sequence[float], game: Reference | None) -> float | None:
    """From a game's score after each of its lessons: the last less the first, normalised."""
    if len(scores) < 2 or game is None:
        return None
    first = game.normalise(scores[0])
    last = game.normalise(scores[-1])
    return None if first is None or last is None else last - first


def baseline_of(log: Log, game: str) -> Baseline | None:
    """The game's lesson from nothing, which is given beside its first lesson."""
    return next((session.baseline for session in log.sessions if session.game == game and session.baseline), None)


def transfers(log: Log, references: Mapping[str, Reference], protocol: int) -> Iterator[tuple[Session, float]]:
    """The forward transfer of each first lesson that has one, by the rule of its report's protocol."""
    for session in log.sessions:
        game = references[session.game]
        if protocol >= CHECKPOINT_PROTOCOL:
            gain = forward_transfer(session, session.baseline, game)
        else:
            gain = _gain_in_training_episodes(session, game, protocol)
        if gain is not None:
            yield session, gain


def _gain_in_training_episodes(lesson: Session, game: Reference, protocol: int) -> float | None:
    """A curve in which no episode ended says nothing. Protocol 1 took it for random play."""
    if lesson.baseline is None:
        return None
    curves = lesson.curve, lesson.baseline.curve
    if protocol > 1 and not all(any(point.score is not None for point in curve) for curve in curves):
        return None
    ours, theirs = (game.normalise(curve_area(curve, game.min_reward)) for curve in curves)
    return None if ours is None or theirs is None else ours - theirs


def curve_area(curve: list[CurvePoint], start: float) -> float:
    """The curve's mean height. Where no episode ended, it stays as it was."""
    total, steps, height = 0.0, 0, start
    for point in curve:
        height = height if point.score is None else point.score
        total, steps = total + height * (point.steps - steps), point.steps
    return total / steps if steps else start
