"""What an agent's manifest says about each task. Nothing here imports torch."""

import math
from collections.abc import Mapping

from pydantic import BaseModel

from dellcli.agent.statistics import Earnings, PlayStatistics


class Label(BaseModel):
    """For people. The agent never sees it."""

    game: str
    score: float | None  # None if no episode ended in a lesson that was never scored
    episodes: int
    learn_steps: int
    while_learning: bool = False  # whether those episodes were the lesson's last, and not the stored policy's


class History(BaseModel):
    family: int  # the first of the tasks that look like this one
    spent: int | None = None  # the steps that its lesson has had, while that is unfinished
    conduct: PlayStatistics | None = None
    to_beat: Earnings | None = None  # of the stored policy, once it has played for long enough to be judged
    # These last while the lesson is unfinished.
    is_prompt: bool = False  # whether the game answers the stick so soon that rewards alone prove nothing
    earnings: Earnings = Earnings()  # of the lesson
    chance: Earnings = Earnings()  # of random play


def name_holders(labels: Mapping[int, Label], histories: Mapping[int, History]) -> dict[str, int]:
    """The task that each game's name means. It stays with the first, until another has scored more.

    A score from a user's loop may be of anything on the screen, so it counts only against an unfinished lesson.
    """
    holders: dict[str, int] = {}
    for task, label in sorted(labels.items()):
        holder = holders.setdefault(label.game, task)
        is_unfinished = holder in histories and histories[holder].spent is not None
        if _score(label) > _score(labels[holder]) and (is_unfinished or not label.while_learning):
            holders[label.game] = task
    return holders


def _score(label: Label) -> float:
    return -math.inf if label.score is None else label.score
