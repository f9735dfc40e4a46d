"""One stay under one task. Only the steps that are play reach its lesson, use up its budget or count for its policy."""

from collections import deque
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dellcli.agent.deployed.practice import Practice
from dellcli.agent.deployed.repertoire import Actor
from dellcli.agent.deployed.stick import StickCheck
from dellcli.agent.deployed.visit import LOOK_EVERY
from dellcli.agent.statistics import Earnings, Observer
from dellcli.envs.screen import CONSOLE, resized, to_frames
from dellcli.interfaces import StepwiseLesson
from dellcli.runtime import compute
from dellcli.runtime.seeds import derive

EPISODES = 16  # the latest, whose scores go on a task's label
HOLD = 4  # steps, for which a random action is kept
LARGEST = (320, 320)  # a warm-up keeps its pictures, so larger ones are read at a console's size


class Outcome(NamedTuple):
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    lives: int = 0

    def then(self, later: "Outcome") -> "Outcome":
        """The two steps as one."""
        terminated = self.terminated or later.terminated
        return Outcome(self.reward + later.reward, terminated, self.truncated or later.truncated, later.lives)


@dataclass(eq=False, kw_only=True)
class Assignment:
    """The task under which a visit is played, by a lesson or by a stored policy. In practice it has both."""

    task: int
    family: int
    new: bool  # whether the task is not stored yet
    seed: int
    opened_at: int  # the agent's step
    alike: int | None = None  # the task whose policy a new one starts from
    name: str | None = None  # for its label, if the environment gave one
    lesson: StepwiseLesson | None = None
    actor: Actor | None = None
    practice: Practice | None = None
    spent: int = 0  # the steps that the lesson had before
    steps: int = 0  # of play
    is_fitted_to_play: bool = False  # whether the game has answered since the lesson's warm-up ended
    tried: frozenset[int] = frozenset()  # the family's tasks that have just been found wanting
    stick: StickCheck = field(default_factory=StickCheck)
    observer: Observer = field(default_factory=Observer)
    earnings: Earnings = field(default_factory=Earnings)  # of the lesson
    chance: Earnings = field(default_factory=Earnings)  # of the random play that it began with
    scores: deque[float] = field(default_factory=lambda: deque(maxlen=EPISODES))
    _shape: tuple[int, ...] | None = None
    _last: tuple[int, float] = 0, 0.0  # action and reward
    _counts: bool = False  # whether the step under way does
    _is_learning: bool = False  # whether the lesson has been shown the step under way
    _owed: Outcome | None = None  # to the lesson, for its last action
    _is_broken: bool = False  # whether the lesson's next frame does not follow from its last
    _idle_steps: int = 0

    @property
    def can_be_kept(self) -> bool:
        return bool(self.lesson and self.lesson.ready and self.stick.shows_a_game)

    @property
    def is_in_a_lesson(self) -> bool:
        return bool(self.lesson and not self.practice)

    def see(self, screen: np.ndarray) -> None:
        self.stick.see(self._small(screen), *self._last)
        self._counts = self.stick.is_play
        self._is_learning = False
        self.is_fitted_to_play |= self.can_be_kept and self.stick.has_just_answered
        if self._counts and self.steps % LOOK_EVERY == 0:
            self.observer.look(to_frames(screen[None])[0])

    def start_again(self, lesson: StepwiseLesson) -> None:
        self.lesson = lesson
        self.steps = 0
        self.observer = Observer()
        self.chance = self.chance if self.spent else Earnings()
        self._owed = None

    def learn_from(self, picture: np.ndarray, reset: bool, taken: int | None = None) -> int:
        """The lesson's action, or the one that another policy has `taken`."""
        assert self.lesson is not None
        if self._owed:
            self.lesson.observe(*self._owed)
        reset |= self._is_broken
        self._owed = None
        self._is_broken = False
        self._is_learning = True
        # The warm-up and the first weights draw on the global generators, which are the user's.
        with nullcontext() if self.lesson.ready else compute.seeded(derive(self.seed, self.steps + 1)):
            if taken is None:
                return int(self.lesson.act(self._small(picture), reset))
            self.lesson.watch(self._small(picture), reset, taken)
        return taken

    def wait(self, reset: bool) -> None:
        """The lesson is not shown this step. After a frozen picture it goes on as if no time had passed."""
        self._is_broken |= reset or not self.stick.is_frozen

    def try_the_stick(self, actions: tuple[int, ...], reset: bool) -> int:
        """A random action, while the lesson waits."""
        self.wait(reset)
        self._counts = False
        self._idle_steps += 1
        return actions[derive(self.seed, "idle", self._idle_steps // HOLD) % len(actions)]

    def observe(self, action: int, outcome: Outcome) -> None:
        self._last = action, outcome.reward
        has_ended = outcome.terminated or outcome.truncated
        if self.practice:
            self.practice.experience.steps += self._is_learning
            self.practice.observe(outcome.reward, has_ended, self._counts and self.stick.answers > 0)
        if not self._counts:
            if self._owed and self.stick.is_frozen:
                self._owed = self._owed.then(outcome)
            return
        self.steps += 1
        self.observer.step(outcome.reward)
        if self.lesson and self._is_learning:
            self._owed = outcome
            earner = self.earnings if self.lesson.ready or self.spent else self.chance
            earner.add(outcome.reward, has_ended)

    def _small(self, picture: np.ndarray) -> np.ndarray:
        """It keeps to one size, though another game's screens come before a change is noticed."""
        if self._shape is None:
            self._shape = CONSOLE if any(np.greater(picture.shape, LARGEST)) else picture.shape
        return resized(picture, self._shape)
