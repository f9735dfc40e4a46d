"""When a learning agent gives a lesson, and what it keeps of one: the paper's Algorithm 2, in one environment."""

from collections import deque
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal

import numpy as np

from dellcli.agent.deployed.repertoire import Actor
from dellcli.agent.deployed.visit import Visit
from dellcli.agent.saved import History, Label, SavedAgent
from dellcli.agent.statistics import STRETCH, Observer
from dellcli.envs.environment import ACTIONS
from dellcli.interfaces import StepwiseLesson, StepwiseRequest
from dellcli.runtime import compute
from dellcli.runtime.seeds import derive

MOST_ALIKE = 12  # tasks in a family
FINISHED = 0.9  # of the budget: a lesson that is left after this is not taken up again
LATE = 0.75  # of the budget: from here on, a lesson's play stands for its policy's
EPISODES = 16  # the latest, whose scores go on a task's label

Misfit = Literal["pays less", "moves otherwise"]


@dataclass(eq=False, kw_only=True)
class Assignment:
    """The task under which a visit is played, by a lesson or by a stored policy."""

    task: int
    family: int
    new: bool  # whether the task is not stored yet
    seed: int
    name: str | None = None  # for its label, if the environment gave one
    lesson: StepwiseLesson | None = None
    actor: Actor | None = None
    spent: int = 0  # the steps that the lesson had before
    steps: int = 0
    tried: frozenset[int] = frozenset()  # the family's tasks that have just been found wanting
    observer: Observer = field(default_factory=Observer)
    scores: deque[float] = field(default_factory=lambda: deque(maxlen=EPISODES))
    _shape: tuple[int, ...] | None = None

    def learn_from(self, picture: np.ndarray, reset: bool) -> int:
        """The lesson's action. It keeps to one size, though another game's screens come before a change is noticed."""
        assert self.lesson is not None
        self._shape = self._shape or picture.shape
        for axis, size in enumerate(self._shape):
            picture = picture.take(np.arange(size) * picture.shape[axis] // size, axis)
        if self.lesson.ready:
            return int(self.lesson.act(picture, reset))
        # The warm-up and the first weights draw on the global generators, which are the user's.
        with compute.seeded(derive(self.seed, self.steps + 1)):
            return int(self.lesson.act(picture, reset))


class Scheduler:
    def __init__(self, saved: SavedAgent, budget: int, seed: int, threads: int) -> None:
        self._saved = saved
        self._budget = budget
        self._seed = seed
        self._threads = threads
        self.actions = tuple(range(ACTIONS))  # those that the game uses, as far as it has been told
        self.step = 0  # of the agent's life, from which seeds are drawn
        self._open_lesson()  # which refuses now, if it ever will

    def assign(self, visit: Visit, nearest: int | None) -> Assignment:
        """With no room for another task, an unknown game gets the `nearest`."""
        if visit.family is None and self._has_room():
            return self._new()
        assert nearest is not None
        family = self._saved.manifest.history(nearest).family if visit.family is None else visit.family
        return self._known(self._members(family)[-1])

    def has_finished(self, work: Assignment) -> bool:
        """Whether its lesson has had the whole budget."""
        if work.lesson and work.spent + work.steps == int(LATE * self._budget):
            work.observer = Observer()
        return bool(work.lesson and work.lesson.ready and work.spent + work.steps >= self._budget)

    def play_stored(self, work: Assignment) -> None:
        work.lesson = None
        work.actor = self._saved.agent.actor(work.task, derive(self._seed, self.step))

    def misfit(self, work: Assignment) -> Misfit | None:
        """How the game differs from the one that a finished policy was learned in, though it looks the same."""
        if not (work.actor and work.steps and work.steps % STRETCH == 0):
            return None
        history = self._saved.manifest.histories.setdefault(work.task, History(family=work.family))
        if history.conduct is None:
            history.conduct = work.observer.record()
        elif work.observer.moves_otherwise(history.conduct):
            return "moves otherwise"
        elif work.observer.pays_less(history.conduct):
            return "pays less"
        elif work.observer.record():  # it has passed for long enough, so a later doubt starts afresh
            work.tried = frozenset()
        return None

    def look_alike(self, work: Assignment) -> Assignment | None:
        """Another of the family's tasks that could be this game, or else a new one that starts from this policy."""
        tried = work.tried | {work.task}
        members = self._members(work.family)
        usual = {task: self._saved.manifest.history(task).conduct for task in members if task not in tried}
        fitting = [task for task, each in usual.items() if each is None or not work.observer.moves_otherwise(each)]
        if fitting:
            following = self._known(fitting[-1])
        elif len(members) < MOST_ALIKE and self._has_room():
            following = self._new(alike=work)
        else:
            return None
        following.tried = tried
        return following

    def keep(self, work: Assignment, visit: Visit) -> bool:
        """Make the lesson so far part of the agent in memory, if it has seen enough. Returns whether it had."""
        if not (work.lesson and work.lesson.ready):
            return False
        agent, learned = work.lesson.taught(np.stack(visit.frames))
        self._saved.keep(agent)
        manifest = self._saved.manifest
        spent = work.spent + work.steps
        finished = spent >= FINISHED * self._budget
        manifest.lessons += work.new
        manifest.tasks[learned.task] = Label(
            game=self._saved.game_of(learned.task) or work.name or f"game-{learned.task}",
            score=fmean(work.scores) if work.scores else None,
            episodes=len(work.scores),
            learn_steps=spent,
            while_learning=True,
        )
        manifest.histories[learned.task] = History(
            family=work.family,
            spent=None if finished else spent,
            conduct=work.observer.record() if finished else None,
        )
        work.task = learned.task
        work.new = False
        visit.family = work.family
        return True

    def _new(self, alike: Assignment | None = None) -> Assignment:
        task = len(self._saved.manifest.tasks)
        lesson = self._open_lesson(alike=alike.task if alike else None)
        family = alike.family if alike else task
        return Assignment(task=task, family=family, new=True, seed=self._lesson_seed(), lesson=lesson)

    def _known(self, task: int) -> Assignment:
        history = self._saved.manifest.history(task)
        spent = history.spent or 0
        work = Assignment(task=task, family=history.family, new=False, seed=self._lesson_seed(), spent=spent)
        if 0 < spent < FINISHED * self._budget:
            work.lesson = self._open_lesson(task=task, spent=spent)
        else:
            self.play_stored(work)
        return work

    def _open_lesson(self, **fields: Any) -> StepwiseLesson:
        request = StepwiseRequest(
            budget=self._budget, seed=self._lesson_seed(), actions=self.actions, threads=self._threads, **fields
        )
        return self._saved.restore().open_lesson(request)

    def _lesson_seed(self) -> int:
        return derive(self._seed, "lesson", self.step)

    def _members(self, family: int) -> list[int]:
        manifest = self._saved.manifest
        return [task for task in sorted(manifest.tasks) if manifest.history(task).family == family]

    def _has_room(self) -> bool:
        most = self._saved.agent.max_tasks
        return most is None or len(self._saved.manifest.tasks) < most
