"""Where the noise in a method's final score comes from: the few episodes that are scored, or the lessons themselves."""

from collections.abc import Sequence
from statistics import fmean, variance
from typing import Literal

from pydantic import BaseModel

from dellcli.benchmark.records import Report

FEWEST_RUNS = 3


class Noise(BaseModel):
    """Shares of the variance between seeds of a game's normalised final score, summed over games."""

    episodes: float
    lessons: float
    scoring_time: float  # the share of the sessions' time that is not spent learning
    add: Literal["episodes", "seeds"]  # whichever removes more variance for its time


def noise(runs: Sequence[Report]) -> Noise | None:
    """Of runs that differ only in their seeds. None if they are too few, score one episode, or do not vary."""
    if len(runs) < FEWEST_RUNS or runs[0].config.episodes < 2:
        return None
    total = 0.0
    episodes = 0.0
    for game in runs[0].games:
        if game.max_reward is not None and not game.excluded:
            played = [each.scores for run in runs for each in run.closing if each.game == game.name]
            scale = (game.max_reward - game.min_reward) ** 2
            total += variance(map(fmean, played)) / scale
            episodes += fmean(variance(scores) / len(scores) for scores in played) / scale
    if not total:
        return None
    share = min(episodes / total, 1)  # by chance, a few seeds can lie closer together than their episodes allow
    sessions = [session for run in runs for session in run.sessions]
    seconds = sum(session.seconds for session in sessions)
    # A lesson from nothing is not timed, and takes about as long as the lesson.
    learning = sum(session.learn_seconds * (2 if session.baseline else 1) for session in sessions)
    scoring = max(1 - learning / seconds, 0) if seconds else 0
    # 1% more episodes removes `share`% of the variance for `scoring`% of the time. 1% more seeds removes 1% for 1%.
    return Noise(
        episodes=share, lessons=1 - share, scoring_time=scoring, add="episodes" if share > scoring else "seeds"
    )
