"""An agent that learns as it goes, in one environment, with nobody to say when the game changes."""

import math
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NoReturn
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import BaseModel

from dellcli.agent.deployed.assignment import Assignment, Outcome
from dellcli.agent.deployed.background import BackgroundLesson
from dellcli.agent.deployed.follower import Turn
from dellcli.agent.deployed.home import Home
from dellcli.agent.deployed.loop import USE_WRAP, Deployed, check_ends
from dellcli.agent.deployed.practice import Practice, Role
from dellcli.agent.deployed.scheduler import Scheduler
from dellcli.agent.deployed.stored import StoredRepertoire
from dellcli.agent.deployed.visit import Visit
from dellcli.agent.saved import SavedAgent
from dellcli.agent.statistics import Observer
from dellcli.config import ComponentConfig
from dellcli.envs.environment import ACTIONS
from dellcli.errors import DellError
from dellcli.runtime.seeds import derive

FEWEST_STEPS = 256
NO_ANSWER = "the picture does not answer the stick"

Reason = Literal["screen", "came back", "second look", "pays less", "moves otherwise"]


class Change(BaseModel):
    """The agent turned to another task."""

    step: int
    task: int
    new: bool
    reason: Reason


class LearningAgent(Deployed):
    """Call it with an observation, step the environment, and call `observe`."""

    is_eager = False

    def __init__(
        self,
        saved: SavedAgent,
        folder: Path,
        *,
        learn_steps: int,
        seed: int = 0,
        threads: int = 1,
        practise: bool = True,
        joystick: bool = False,
        detector: ComponentConfig | None = None,
        corners: np.ndarray | None = None,
        realtime: bool = False,
    ) -> None:
        """With `joystick`, the environment is DeLL's own, so even an 84x84 screen is a whole one."""
        super().__init__(StoredRepertoire(saved), seed, joystick, detector, corners)
        if type(learn_steps) is not int or learn_steps < FEWEST_STEPS:
            raise DellError(f"A lesson needs a whole number of steps, {FEWEST_STEPS} at least, unlike {learn_steps!r}.")
        self._saved = saved
        self._trusts_screens = joystick
        self._home = Home(folder)
        self._scheduler = Scheduler(saved, learn_steps, seed, threads, practise, realtime)
        self._assignments = WeakKeyDictionary[Visit, Assignment]()  # each lasts while the follower can go back to it
        self._score: float | None = None  # of this episode, if all of it was under this assignment
        self._action: int | None = None  # the last, until it is told what that led to
        self.changes: deque[Change] = deque(maxlen=1000)  # the latest

    @property
    def learning(self) -> bool:
        """Whether a game's first lesson is under way."""
        return bool(self._work and self._work.is_in_a_lesson)

    @property
    def practising(self) -> Role | None:
        """In a game that it practises, who is playing: the `stored` policy, the `challenger` or the `contender`."""
        return self._work.practice.role if self._work and self._work.practice else None

    @property
    def is_busy(self) -> bool:
        """In real time, whether its lesson is at work in the background, and is missing the play."""
        lesson = self._work.lesson if self._work else None
        return isinstance(lesson, BackgroundLesson) and lesson.is_busy

    @property
    def origins(self) -> dict[int, int]:
        """The step at which it opened each task that it has stored since it was loaded, and the task in play."""
        work = self._work
        return self._scheduler.origins | ({work.task: work.opened_at} if work and work.new else {})

    def observe(self, reward: Any, terminated: Any, truncated: Any, info: Mapping[str, Any] | None = None) -> None:
        """What the last action led to. The reward is raw. `info` may hold `lives`, `action_mask` and `game`."""
        check_ends(terminated, truncated)
        self._recover()
        if self._action is None:
            raise DellError("Call the agent with an observation before each `observe`.")
        if np.ndim(reward) or np.asarray(reward).dtype.kind not in "biuf" or not math.isfinite(reward):
            raise DellError(f"A reward must be one finite number, unlike {reward!r}.")
        info = info or {}
        mask = info.get("action_mask", ())
        is_given = np.shape(mask) == (ACTIONS,) and np.any(mask)
        self._scheduler.actions = tuple(np.flatnonzero(mask).tolist() if is_given else range(ACTIONS))
        self._is_in_a_step = True
        action, self._action = self._action, None
        self._ended = bool(terminated)
        self._fresh = bool(terminated or truncated)
        if self._score is not None:
            self._score += float(reward)
        if work := self._work:
            if not work.steps and "game" in info:
                work.name = str(info["game"])
            work.observe(action, Outcome(float(reward), bool(terminated), bool(truncated), int(info.get("lives", 0))))
            if self._fresh and self._score is not None:
                work.scores.append(self._score)
        self._is_in_a_step = False

    def reset(self) -> None:
        self._recover()
        if self._action is not None:
            self.observe(0, terminated=False, truncated=True)
        super().reset()

    def save(self, folder: Path | str | None = None) -> None:
        """Store all that it has learned, in its own folder, or as a copy in another. A lesson under way goes on."""
        self._recover()
        self._is_in_a_step = True
        self._keep()
        self._is_in_a_step = False
        self._home.save(self._saved, folder)

    def batch(self, observations: Any, reset: Any = None) -> NoReturn:
        raise DellError("An agent learns in one environment. To play several, load it without `learn=True`.")

    def __getstate__(self) -> NoReturn:
        raise DellError("An agent that is learning cannot be copied. Call `save`, and load the folder in the worker.")

    @property
    def _work(self) -> Assignment | None:
        return self._assignments.get(self._follower.visit)

    @property
    def _is_familiar(self) -> bool:
        return bool(self._work and not self._work.new)

    def _find_trouble(self) -> str | None:
        work = self._work
        if work and work.stick.overdue and work.is_in_a_lesson:
            return NO_ANSWER
        if work and work.lesson and self.practising in (None, "challenger"):
            return work.lesson.trouble
        return super()._find_trouble()

    def _start_afresh(self) -> None:
        """A lesson keeps what it has learned, and goes on as after a restart."""
        self._keep()
        self._action = None
        super()._start_afresh()

    def _check_call(self) -> None:
        if self._action is not None:
            raise DellError("Call `agent.observe(reward, terminated, truncated, info)` after each step.")
        if self._lacks_whole_screens and not self._trusts_screens:
            raise DellError(f"This agent cannot learn from 84x84 frames. {USE_WRAP}")

    def _act(self) -> int:
        self._scheduler.step = self._steps
        opens_episode = self._fresh
        if opens_episode:
            self._score = 0.0
        screen = self._stage.recognisable()
        if turn := self._follower.watch(screen, before_naming=self._keep):  # so that the mapper knows this game too
            self._follow(turn)
        if self._work:
            self._review(self._work)
        if self._work:
            self._work.see(screen)
            self._follower.visit.is_play = self._work.stick.is_play
            if self._work.practice:
                self._take_turn(self._work, self._work.practice, opens_episode and self._score is not None)
        self._action = self._choose(self._work)
        return self._action

    def _choose(self, work: Assignment | None) -> int:
        actions = self._scheduler.actions
        if work is None:
            return actions[derive(self._seed, self._steps) % len(actions)]
        if not work.lesson:
            return self._stage.act(self._fresh)
        can_learn = work.stick.is_play and not (work.practice and work.practice.is_blind)
        if work.practice and work.practice.role != "challenger":
            taken = self._stage.act(self._fresh)
            if can_learn:
                return work.learn_from(self._stage.picture, self._fresh, taken)
            work.wait(self._fresh)
            return taken
        if can_learn and not self._scheduler.is_spent(work):
            return work.learn_from(self._stage.picture, self._fresh)
        return work.try_the_stick(actions, self._fresh)

    def _take_turn(self, work: Assignment, practice: Practice, opens_episode: bool) -> None:
        before = practice.role
        was_checking = practice.is_checking
        practice.take_turn(opens_episode, can_see=not self.trouble)
        if practice.is_checking != was_checking:
            work.observer = Observer()
        if practice.role != before:
            self._stage.play_by(practice.actor)
            self._fresh = True

    def _follow(self, turn: Turn) -> None:
        """A visit that it comes back to goes on where it was, with its replay."""
        work = self._work or self._scheduler.assign(turn.visit, self._follower.identity.task)
        self._take_up(work, turn.reason)

    def _review(self, work: Assignment) -> None:
        self._follower.visit.is_learned |= work.can_be_kept
        self._scheduler.review_lesson(work)
        if work.can_be_kept and self._scheduler.is_spent(work):
            self._keep()
            self._go_on(self._scheduler.after_lesson(work))
            return
        if work.practice and self._scheduler.review_practice(work, self._follower.visit):
            self._follower.left.clear()
            self._go_on(work)
        misfit = self._scheduler.misfit(work, can_see=not self.trouble)
        if misfit and (following := self._scheduler.look_alike(work)):
            self._keep()
            self._take_up(following, misfit)

    def _take_up(self, work: Assignment, reason: Reason) -> None:
        self._go_on(work)
        self._score = None
        self.changes.append(Change(step=self._steps, task=work.task, new=work.new, reason=reason))

    def _go_on(self, work: Assignment) -> None:
        self._assignments[self._follower.visit] = work
        if work.practice:
            work.practice.break_off()
        self._stage.play_by(work.practice.actor if work.practice else work.actor)
        self._fresh = True
        self.task = work.task

    def _keep(self) -> None:
        if (work := self._work) and self._scheduler.keep(work, self._follower.visit):
            self._follower.left.clear()  # their lessons go on from an agent that is now out of date
            self.task = work.task
