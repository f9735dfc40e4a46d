"""What a task has been through, and the trial by which a challenger takes the place of its stored policy."""

from statistics import fmean
from typing import Literal

import numpy as np
import scipy  # it loads scipy.special on first use
from pydantic import BaseModel

LOOKS = (4, 8, 16, 32)  # the episodes of each policy after which a trial is judged
FEWEST_TO_LOSE = 8
RISK = 0.05  # that a task's policy is ever replaced by one that is worse by the margin
MARGIN = 0.35  # in deviations of an episode's score: one standard error between two scores of 16 episodes
MOST_MILESTONES = 100

Verdict = Literal["won", "lost"]


class Trial(BaseModel, allow_inf_nan=False):
    """The scores of fresh episodes, in which neither policy learns or explores."""

    stored: list[float] = []
    challenger: list[float] = []

    @property
    def episodes(self) -> int:
        """That both have played."""
        return min(len(self.stored), len(self.challenger))

    @property
    def gain(self) -> float:
        """The challenger's lead, in deviations of an episode's score, and 10 at most either way."""
        stored, challenger = self.stored[: self.episodes], self.challenger[: self.episodes]
        lead = fmean(challenger) - fmean(stored)
        deviation = float(np.var([stored, challenger], axis=1, ddof=1).mean()) ** 0.5
        return lead / max(deviation, abs(lead) / 10) if lead else 0.0

    def verdict(self, trials_lost: int, must_end: bool = False) -> Verdict | None:
        """None while it must go on. The challenger wins if it is ahead, and clearly not behind by the margin.

        A trial gets 1/2 of the risk, after a lost one 1/6, then 1/12 and so on, which never add up to more than the
        whole. A challenger that is worse must have lost every time before it first wins, so wins use up nothing.
        """
        count = self.episodes
        if count not in LOOKS:
            return None
        risk = RISK / ((trials_lost + 1) * (trials_lost + 2)) / len(LOOKS)
        error = (2 / count) ** 0.5
        doubt = error * float(scipy.special.stdtrit(2 * count - 2, 1 - risk))
        fluke = 0.25**count  # the chance that one policy takes every all-or-nothing episode, and the other none
        if fluke <= risk and self.gain > max(doubt - MARGIN, 0):
            return "won"
        is_last = must_end or count == LOOKS[-1]
        return "lost" if is_last or (count >= FEWEST_TO_LOSE and self.gain <= 0) else None


class Milestone(BaseModel, allow_inf_nan=False):
    """A score of the policy that was stored when the task had had so many steps."""

    steps: int
    score: float
    episodes: int


class Experience(BaseModel, allow_inf_nan=False):
    steps: int = 0  # that the task has learned from. Its draft has had them all, and its stored policy perhaps fewer
    milestones: list[Milestone] = []
    tried_at: int = 0  # the steps at which its last lesson ended, or its last trial began
    trials_lost: int = 0
    gain: float | None = None  # in the last trial
    trial: Trial | None = None  # one that a loop has under way

    def note_score(self, scores: list[float]) -> None:
        """A long list is thinned out, and keeps its first and its latest."""
        if len(self.milestones) >= MOST_MILESTONES:
            del self.milestones[1::2]
        self.milestones.append(Milestone(steps=self.steps, score=fmean(scores), episodes=len(scores)))

    def note_trial(self, trial: Trial, verdict: Verdict) -> None:
        self.trials_lost += verdict == "lost"
        self.gain = trial.gain
        self.trial = None
