"""When a learning agent gives a lesson: the paper's Algorithm 2, in one environment."""

from typing import Any, Literal

import numpy as np

from dellcli.agent.deployed.assignment import Assignment
from dellcli.agent.deployed.background import BackgroundLesson
from dellcli.agent.deployed.keeping import keep_lesson, keep_practice, keep_verdict, note_stored_play
from dellcli.agent.deployed.practice import Practice
from dellcli.agent.deployed.repertoire import Actor
from dellcli.agent.deployed.stick import QUIET, StickCheck
from dellcli.agent.deployed.visit import Visit
from dellcli.agent.experience import Trial
from dellcli.agent.labels import History
from dellcli.agent.saved import SavedAgent
from dellcli.agent.statistics import JUDGED, STRETCH, Observer, PlayStatistics
from dellcli.envs.environment import ACTIONS
from dellcli.interfaces import Agent, StepwiseLesson, StepwiseRequest
from dellcli.runtime.seeds import derive

MOST_ALIKE = 12  # tasks in a family
FINISHED = 0.9  # of the budget: a lesson that is left after this is not taken up again
LATE = 0.75  # of the budget: from here on, a lesson's play stands for its policy's

Misfit = Literal["pays less", "moves otherwise"]


class Scheduler:
    def __init__(
        self, saved: SavedAgent, budget: int, seed: int, threads: int, practises: bool, realtime: bool = False
    ) -> None:
        self._saved = saved
        self._realtime = realtime
        self._practises = practises and saved.agent.practises
        self._budget = budget
        self._seed = seed
        self._threads = max(threads, 2) if realtime else threads  # with two, the updates have a thread of their own
        self.actions = tuple(range(ACTIONS))  # those that the game uses, as far as it has been told
        self.step = 0  # of the agent's life, from which seeds are drawn
        self.origins: dict[int, int] = {}  # the step at which each task that it has stored was opened
        saved.restore().open_lesson(self._request())  # which refuses now, if it ever will

    def assign(self, visit: Visit, nearest: int | None) -> Assignment:
        """With no room for another task, an unknown game gets the `nearest`."""
        if visit.family is None and self._has_room():
            return self._new()
        assert nearest is not None
        return self._known(nearest if visit.family is None else visit.family)

    def is_spent(self, work: Assignment) -> bool:
        """Whether its lesson has had the whole budget."""
        return work.is_in_a_lesson and work.spent + work.steps >= self._budget

    def review_lesson(self, work: Assignment) -> None:
        """A warm-up that ended in what proves to be no game would spoil the whole lesson, so that starts again."""
        if work.is_in_a_lesson and work.steps and work.stick.overdue >= QUIET and not work.is_fitted_to_play:
            work.start_again(self._lesson_for(work))
        if work.is_in_a_lesson and work.spent + work.steps == int(LATE * self._budget):
            work.observer = Observer()
        note_stored_play(self._saved, work)

    def review_practice(self, work: Assignment, visit: Visit) -> bool:
        """Begin a trial, or end one. Returns whether that changed what is stored."""
        practice = work.practice
        assert practice is not None
        trial = practice.experience.trial
        seed = derive(self._seed, self.step)
        if practice.is_due_a_trial and self.keep(work, visit):
            practice.experience.trial = Trial()
            practice.experience.tried_at = practice.experience.steps
            self._saved.put_on_trial(work.task)
            practice.contender = self._saved.restore_contender(work.task).actor(work.task, seed)
        elif trial and (verdict := trial.verdict(practice.experience.trials_lost)) and self.keep(work, visit):
            keep_verdict(self._saved, work, verdict)
            practice.stored = work.actor = self._saved.agent.actor(work.task, seed)
            practice.contender = None
            practice.is_in_doubt |= verdict == "won"
        else:
            return False
        return True

    def after_lesson(self, work: Assignment) -> Assignment:
        """Its policy plays on, or if that was under random play, it gets another lesson."""
        following = self._known(work.task)
        following.tried = work.tried
        following.stick = work.stick
        if following.actor:
            following.observer = work.observer
        return following

    def misfit(self, work: Assignment, can_see: bool) -> Misfit | None:
        """How the game differs from the one that a finished policy was learned in, though it looks the same."""
        if not (work.actor and work.steps and work.steps % STRETCH == 0 and work.stick.is_play):
            return None
        history = self._saved.manifest.histories.setdefault(work.task, History(family=work.family))
        practice = work.practice
        found = _misfit(work.observer, history.conduct) if history.conduct else None
        if history.conduct and not found and work.observer.record():
            work.tried = frozenset()  # it has passed for long enough, so a later doubt starts afresh
        if practice and not practice.is_checking:  # the record is not of the policies that have been playing
            practice.is_in_doubt |= bool(found) or history.conduct is None
            return None
        if history.conduct is None and can_see:
            history.conduct = work.observer.record()
        if practice and history.conduct and not found and can_see and len(work.observer.pay) >= JUDGED:
            practice.is_checking = False
        return found

    def look_alike(self, work: Assignment) -> Assignment | None:
        """Another of the family's tasks that could be this game, or else a new one that starts from this policy."""
        tried = work.tried | {work.task}
        members = self._saved.manifest.members(work.family)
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
        if not work.can_be_kept:
            return False
        if work.practice:
            keep_practice(self._saved, work, np.stack(visit.frames))
            return True
        finished = work.spent + work.steps >= FINISHED * self._budget
        task = keep_lesson(self._saved, work, np.stack(visit.frames), finished)
        if work.new:
            self.origins[task] = work.opened_at
        work.task = task
        work.new = False
        visit.family = work.family
        return True

    def _new(self, alike: Assignment | None = None) -> Assignment:
        task = len(self._saved.manifest.tasks)
        work = self._assignment(task=task, family=alike.family if alike else task, new=True)
        work.alike = alike.task if alike else None
        work.lesson = self._lesson_for(work)
        return work

    def _known(self, task: int) -> Assignment:
        history = self._saved.manifest.history(task)
        work = self._assignment(task=task, family=history.family, new=False)
        if history.spent is None or history.spent >= FINISHED * self._budget:
            work.actor = self._saved.agent.actor(task, derive(self._seed, self.step))
            if self._practises and self._saved.can_hold_back(task):
                self._begin_practice(work, work.actor)
        else:
            work.spent = history.spent
            work.stick = StickCheck(history.is_prompt)
            work.earnings = history.earnings.model_copy()
            work.chance = history.chance.model_copy()
            work.lesson = self._lesson_for(work)
        return work

    def _begin_practice(self, work: Assignment, stored: Actor) -> None:
        task = work.task
        experience = self._saved.manifest.experience_of(task).model_copy(deep=True)
        contender = self._saved.restore_contender(task).actor(task, work.seed) if experience.trial else None
        work.practice = Practice(experience, stored, contender)
        request = self._request(task=task, experience=experience.steps, is_practice=True)
        work.lesson = self._open(self._saved.restore_draft(task), request)

    def _assignment(self, **fields: Any) -> Assignment:
        return Assignment(seed=self._lesson_seed(), opened_at=self.step, **fields)

    def _lesson_for(self, work: Assignment) -> StepwiseLesson:
        if work.new:
            return self._open(self._saved.restore(), self._request(alike=work.alike))
        return self._open(self._saved.restore_draft(work.task), self._request(task=work.task, spent=work.spent))

    def _open(self, agent: Agent, request: StepwiseRequest) -> StepwiseLesson:
        lesson = agent.open_lesson(request)
        return BackgroundLesson(lesson, request) if self._realtime else lesson

    def _request(self, **fields: Any) -> StepwiseRequest:
        return StepwiseRequest(
            budget=self._budget, seed=self._lesson_seed(), actions=self.actions, threads=self._threads, **fields
        )

    def _lesson_seed(self) -> int:
        return derive(self._seed, "lesson", self.step)

    def _has_room(self) -> bool:
        most = self._saved.agent.max_tasks
        return most is None or len(self._saved.manifest.tasks) < most


def _misfit(observer: Observer, usual: PlayStatistics) -> Misfit | None:
    if observer.moves_otherwise(usual):
        return "moves otherwise"
    return "pays less" if observer.pays_less(usual) else None
