"""Telling which game is on: a mapper's verdict, and what a change detector implements. Nothing here imports torch."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

CANDIDATES = 3  # the tasks with most votes, of which the most familiar is named
TYPICAL = 0.75  # the quantile of the frames' familiarity that stands for them all


@dataclass(frozen=True)
class Identity:
    task: int | None  # the nearest task, even if the game is unknown; None while there are no tasks
    known: bool
    confidence: float = 1.0  # from 0 to 1; under 0.5 is unknown

    @classmethod
    def of(cls, task: int, familiarity: float, threshold: float, margin: float) -> Self:
        confidence = (1 + math.tanh((familiarity - threshold) / margin / 2)) / 2  # a sigmoid that cannot overflow
        return cls(task, confidence >= 0.5, confidence)


NO_TASK = Identity(None, known=False, confidence=0)


def vote(scores: np.ndarray, familiarity: Callable[[int], np.ndarray]) -> tuple[int, float]:
    """The most likely task and its familiarity, from T frames' (T, tasks) scores and their (T,) familiarity to a task.

    Some frames may show a title or a flash, so few decide.
    """
    votes = np.bincount(scores.argmax(1))
    candidates = np.argsort(-votes, kind="stable")[: min(CANDIDATES, np.count_nonzero(votes))].tolist()
    familiar = [float(np.quantile(familiarity(task), TYPICAL)) for task in candidates]
    return candidates[int(np.argmax(familiar))], max(familiar)


class Detector:
    """Notices that the screen may show another game. The mapper then says which.

    Each visit to a game gets a new detector. It is shown the frame of every fourth step, uint8 (84, 84), unless that is
    blank. It raises the alarm when `patience` of the latest `window` frames are strange.
    """

    window = 10
    patience = 8

    def __init__(self, options: Any) -> None:
        self.options = options

    def admit(self, frame: np.ndarray) -> None:
        """Take note of a frame of this game, in bounded memory. One is admitted before any is judged."""
        raise NotImplementedError

    def is_strange(self, frame: np.ndarray, opening: bool) -> bool:
        """Whether the frame is unlike this game. Asking changes nothing. `opening` says that an episode just began."""
        raise NotImplementedError

    def is_intact(self, frames: Sequence[np.ndarray]) -> bool:
        """Override this to vouch for strange frames that the mapper does not know, as still showing this game."""
        return False

    def absorb(self, excursion: Self, is_title: bool) -> None:
        """Override this to learn from a false alarm: what `excursion` admitted was a title screen, flash or level."""
