"""Whose turn it is in a known game: the stored policy's, the challenger's, or that of a copy of it which is on trial.

The challenger learns from all three.
"""

from typing import Literal

from dellcli.agent.deployed.repertoire import Actor
from dellcli.agent.experience import Experience

Role = Literal["stored", "challenger", "contender"]

# The steps of practice between the starts of two trials: this share of the experience, within these bounds.
BETWEEN_TRIALS = 0.5
SOONEST, LATEST = 4096, 200_000
LONGEST_TURN = 27_000  # steps, after which a trial takes an episode as ended, as the benchmark does
BLIND = 1024  # steps in a row in which the picture cannot be made out. Then nothing more is learned from it


class Practice:
    """A variant can look just like the game. So the stored policy plays first, and again at any doubt, as a check."""

    def __init__(self, experience: Experience, stored: Actor, contender: Actor | None) -> None:
        self.experience = experience  # its own copy, until the practice is kept
        self.stored = stored
        self.contender = contender
        self.role: Role = "stored"
        self.is_checking = True
        self.is_in_doubt = False  # whether a check is to follow
        self._blind_steps = 0
        self._open_episode(is_whole=False)

    @property
    def actor(self) -> Actor:
        """The challenger acts through its lesson, and meanwhile the stored policy restores the screen."""
        return self.contender if self.contender and self.role == "contender" else self.stored

    @property
    def is_blind(self) -> bool:
        return self._blind_steps >= BLIND

    @property
    def is_due_a_trial(self) -> bool:
        experience = self.experience
        wait = min(max(BETWEEN_TRIALS * experience.tried_at, SOONEST), LATEST)
        return experience.trial is None and experience.steps >= experience.tried_at + wait

    def take_turn(self, opens_episode: bool, can_see: bool) -> None:
        """Before each step. In a trial, the turn passes only between episodes, so that a bad one counts too."""
        # Good play reaches levels with another background, so an episode that it could once make out counts to its end.
        self._could_see |= can_see
        self._blind_steps = 0 if self._could_see else self._blind_steps + 1
        self.is_in_doubt |= self.is_blind and not self.is_checking
        if opens_episode or self._steps >= LONGEST_TURN:
            self._open_episode(is_whole=True)
        elif self.experience.trial and self.role != "challenger" and self._is_whole:
            return
        self.is_checking |= self.is_in_doubt
        self.is_in_doubt = False
        role = self._next_role()
        self._is_whole &= role == self.role or not self._steps
        self.role = role

    def observe(self, reward: float, has_ended: bool, is_play: bool) -> None:
        """An episode counts only if the game answered the stick, since an attract mode pays whoever holds it."""
        self._steps += 1
        self._points += reward
        self._was_play |= is_play
        trial = self.experience.trial
        is_over = has_ended or self._steps >= LONGEST_TURN
        if trial and is_over and self._is_whole and self._was_play and not self.is_blind and self.role != "challenger":
            (trial.stored if self.role == "stored" else trial.challenger).append(self._points)

    def break_off(self) -> None:
        """The rest of this episode was played elsewhere, or by another policy."""
        self._is_whole = False

    def _next_role(self) -> Role:
        trial = self.experience.trial
        if self.is_checking:
            return "stored"
        if trial is None:
            return "challenger"
        if self._steps:
            return self.role
        return "stored" if len(trial.stored) <= len(trial.challenger) else "contender"

    def _open_episode(self, is_whole: bool) -> None:
        self._is_whole = is_whole  # whether one policy has played all of it
        self._was_play = False
        self._could_see = False
        self._steps = 0
        self._points = 0.0
