"""The one rule for which game is on: the detector raises an alarm, and the mapper names the game."""

from collections import deque
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from dellcli.agent.deployed.repertoire import Repertoire
from dellcli.agent.deployed.visit import LOOK_EVERY, SECOND_LOOK, Visit
from dellcli.envs.screen import shown, to_frames
from dellcli.recognition import NO_TASK, Detector

OPENING = 80  # the steps in which an episode or a visit counts as just opened
CHECK_EVERY = 256  # steps, between checks for a known game that the detector takes for this one
MOST_LEFT = 4  # visits that it can go back to
GLANCE = 8  # the latest frames, from which an eager follower has the game named


class Turn(NamedTuple):
    visit: Visit
    reason: Literal["screen", "came back", "second look"]


class Follower:
    """A wrong turn costs a learning agent its lesson, so it waits for the alarm.

    It costs nothing to an agent that only plays. That one is `eager`: it has the game named at the first doubt.
    """

    def __init__(self, games: Repertoire, new_detector: Callable[[], Detector], eager: bool) -> None:
        self._games = games
        self._new_detector = new_detector
        self._eager = eager
        self.identity = NO_TASK  # the mapper's latest verdict
        self.visit = Visit(new_detector())  # the first is to no game, and finds everything strange
        self.left: deque[Visit] = deque(maxlen=MOST_LEFT)  # since the last one that settled
        self._recent: deque[np.ndarray] = deque(maxlen=GLANCE)
        self._suspect: int | None = None  # the other family that the last check named
        self._steps = 0
        self._opened_at = 0
        self._after_an_end = False  # whether this episode followed the end of a game

    def open_episode(self, after_an_end: bool) -> None:
        self._opened_at = self._steps
        self._after_an_end = after_an_end

    def watch(self, screen: np.ndarray, before_naming: Callable[[], None] = lambda: None) -> Turn | None:
        """Take each step's screen. `before_naming` is called at an alarm, before the mapper is asked."""
        if self._eager:
            self._recent.append(screen)
        self.visit.steps += 1
        turn = self._look(to_frames(screen[None])[0], before_naming) if self._steps % LOOK_EVERY == 0 else None
        self._steps += 1
        return turn or self._review()

    @property
    def _is_opening(self) -> bool:
        return self._steps - self._opened_at < OPENING

    def _look(self, frame: np.ndarray, before_naming: Callable[[], None]) -> Turn | None:
        is_blank = not shown(frame[None])[0]
        if not is_blank:
            self.visit.look(frame, self._is_opening)
        is_sure = self.identity.known and self.visit.steps >= OPENING and not self.visit.is_in_doubt
        if self._eager and (is_blank or not is_sure):
            family = self._name([to_frames(each[None])[0] for each in self._recent])
            if family not in (None, self.visit.family):
                return self._turn_to(family, [frame], "screen")
        strange = self.visit.take_alarm()
        return self._judge(strange, before_naming) if strange else None

    def _judge(self, frames: list[np.ndarray], before_naming: Callable[[], None]) -> Turn | None:
        """The screen was cut to something else: a game that it has just left, a known one, this one, or a new one."""
        for earlier in reversed(self.left):
            if earlier.recognises(frames):
                return self._go_back(earlier, frames)
        before_naming()
        family = self._name(frames)
        is_same = self.visit.is_intact_in(frames) if family is None else family == self.visit.family
        if not is_same:
            return self._turn_to(family, frames, "screen")
        self.visit.admit(frames)
        return None

    def _review(self) -> Turn | None:
        """The checks that need more play than a few looks."""
        visit = self.visit
        if self._after_an_end and self._steps - self._opened_at == OPENING < visit.steps:
            visit.is_own_game = True
        if visit.settled:
            self.left.clear()
        if visit.steps == SECOND_LOOK and visit.frames and not (visit.confirmed or visit.settled):
            family = self._name(visit.frames)
            return None if family == visit.family else self._turn_to(family, visit.frames, "second look")
        if visit.steps % CHECK_EVERY == 0 and visit.family is not None:
            return self._check_family()
        return None

    def _check_family(self) -> Turn | None:
        """For a change that left the screen much as it was. The mapper must name the same other game twice."""
        frames = self.visit.latest
        family = self._name(frames) if frames else None
        other = None if family == self.visit.family else family
        is_repeated = other is not None and other == self._suspect
        self._suspect = other
        return self._turn_to(other, frames, "screen") if is_repeated else None

    def _name(self, frames: list[np.ndarray]) -> int | None:
        """The family that the frames show, if the mapper knows it."""
        self.identity = identity = self._games.identify(np.stack(frames))
        return identity.task if identity.known else None

    def _turn_to(self, family: int | None, frames: list[np.ndarray], reason: Literal["screen", "second look"]) -> Turn:
        for earlier in reversed(self.left):
            if family is not None and earlier.family == family:
                return self._go_back(earlier, frames)
        if reason == "screen" and self.visit.frames:  # after a second look, no screen should lead back to it
            self.left.append(self.visit)
        visit = Visit(self._new_detector(), family, confirmed=reason != "screen")
        visit.after_an_end = self._after_an_end and self._is_opening
        return self._enter(Turn(visit, reason), frames)

    def _go_back(self, earlier: Visit, frames: list[np.ndarray]) -> Turn:
        excursion = self.visit
        while excursion is not earlier:
            if self._was_a_scene(excursion):
                earlier.absorb(excursion)
            excursion = self.left.pop()
        return self._enter(Turn(earlier, "came back"), frames)

    def _was_a_scene(self, excursion: Visit) -> bool:
        """A flash or a title is brief, and a level leads back to the first at game over. Another game does neither."""
        is_level = self._after_an_end and self._is_opening and not excursion.is_own_game
        return excursion.family is None and (excursion.steps < SECOND_LOOK or is_level)

    def _enter(self, turn: Turn, frames: list[np.ndarray]) -> Turn:
        self.visit.drop_window()
        self.visit = turn.visit
        self.visit.admit(frames)
        self._suspect = None
        return turn
