"""The paper's Algorithm 2 in one environment, with nobody to say when the game changes."""

import math
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NoReturn

import numpy as np
from pydantic import BaseModel

from dellcli.agent.conduct import STRETCH, Observer
from dellcli.agent.loop import LOOK_EVERY, USE_WRAP, Deployed
from dellcli.agent.repertoire import StoredRepertoire
from dellcli.agent.saved import History, Label, SavedAgent
from dellcli.agent.scenes import ALIKE, layout
from dellcli.agent.visit import Look, Visit
from dellcli.envs.environment import ACTIONS
from dellcli.envs.play import OPENING_STEPS
from dellcli.envs.screen import SIZE, shown, to_frames
from dellcli.errors import DellError
from dellcli.interfaces import Identity, StepwiseRequest
from dellcli.runtime.seeds import derive
from dellcli.storage import files, store

WINDOW = 10  # the latest looks, of which
STRANGE = 8  # this many must be strange before the game is in doubt
OPENING = 2 * WINDOW * LOOK_EVERY  # the steps in which an episode counts as just opened
MOST_LEFT = 4  # visits that it can go back to
MOST_ALIKE = 12  # tasks in a family
FINISHED = 0.9  # of the budget: a lesson that is left after this is not taken up again
LATE = 0.75  # of the budget: from here on, a lesson's play stands for its policy's
FEWEST_STEPS = 256

Reason = Literal["screen", "came back", "second look", "pays less", "moves otherwise"]


class Change(BaseModel):
    """The agent turned to another task."""

    step: int
    task: int
    new: bool
    reason: Reason


class LearningAgent(Deployed):
    """Call it with an observation, step the environment, and call `observe`."""

    def __init__(
        self,
        saved: SavedAgent,
        folder: Path,
        *,
        learn_steps: int,
        seed: int = 0,
        threads: int = 1,
        joystick: bool = False,
    ) -> None:
        super().__init__(StoredRepertoire(saved), seed, joystick)
        if type(learn_steps) is not int or learn_steps < FEWEST_STEPS:
            raise DellError(f"A lesson needs a whole number of steps, {FEWEST_STEPS} at least, unlike {learn_steps!r}.")
        self._saved = saved
        self._folder = folder.resolve()
        self._on_disk = _manifest_in(self._folder)
        self._budget = learn_steps
        self._threads = threads
        self._actions = tuple(range(ACTIONS))
        self._visit: Visit | None = None
        self._left: deque[Visit] = deque(maxlen=MOST_LEFT)  # since the last one that settled
        self._window: deque[Look] = deque()
        self._suspect: int | None = None  # the other family that the mapper last named
        self._opened_at = 0
        self._ended = False  # whether the last step ended a game
        self._after_an_end = False  # whether this episode followed such an end
        self._score: float | None = None  # of this episode, if all of it was in this visit
        self._owed_outcome = False
        self.changes: deque[Change] = deque(maxlen=1000)  # the latest
        saved.restore().open_lesson(self._request())  # which refuses now, if it ever will

    @property
    def learning(self) -> bool:
        """Whether a lesson is under way."""
        return bool(self._visit and self._visit.lesson)

    def observe(self, reward: Any, terminated: Any, truncated: Any, info: Mapping[str, Any] | None = None) -> None:
        """What the last action led to. The reward is raw. `info` may hold `lives`, `action_mask` and `game`."""
        if not self._owed_outcome:
            raise DellError("Call the agent with an observation before each `observe`.")
        if np.ndim(reward) or np.asarray(reward).dtype.kind not in "biuf" or not math.isfinite(reward):
            raise DellError(f"A reward must be one finite number, unlike {reward!r}.")
        info = info or {}
        mask = info.get("action_mask", ())
        is_given = np.shape(mask) == (ACTIONS,) and np.any(mask)
        self._actions = tuple(np.flatnonzero(mask).tolist() if is_given else range(ACTIONS))
        self._owed_outcome = False
        self._ended = bool(terminated)
        self._fresh = bool(terminated or truncated)
        if self._score is not None:
            self._score += float(reward)
        if visit := self._visit:
            if not visit.steps and "game" in info:
                visit.name = str(info["game"])
            visit.steps += 1
            visit.observer.step(float(reward))
            if visit.lesson:
                visit.lesson.observe(float(reward), bool(terminated), bool(truncated), int(info.get("lives", 0)))
            if self._fresh and self._score is not None:
                visit.scores.append(self._score)

    def reset(self) -> None:
        if self._owed_outcome:
            self.observe(0, terminated=False, truncated=True)
        super().reset()

    def save(self, folder: Path | str | None = None) -> None:
        """Store all that it has learned, in its own folder or in an empty one. A lesson under way goes on."""
        target = self._folder if folder is None else Path(folder).resolve()
        if target != self._folder and files.contents(target):
            raise DellError(f"{target} is not empty. Choose another folder.")
        self._keep()
        with files.locked(target):
            if _manifest_in(target) not in (None, self._on_disk):
                raise DellError(f"Another program has changed {target}. Keep both with `agent.save(another_folder)`.")
            self._saved.save(target)
            self._folder = target
            self._on_disk = _manifest_in(target)

    def batch(self, observations: Any, reset: Any = None) -> NoReturn:
        raise DellError("An agent learns in one environment. To play several, load it without `learn=True`.")

    def __getstate__(self) -> NoReturn:
        raise DellError("An agent that is learning cannot be copied. Call `save`, and load the folder in the worker.")

    def _act(self, screen: np.ndarray) -> int:
        if self._owed_outcome:
            raise DellError("Call `agent.observe(reward, terminated, truncated, info)` after each step.")
        full_screen = self._repertoire.full_screen
        if full_screen and screen.shape == (SIZE, SIZE) and not self._joystick:
            raise DellError(f"This agent cannot learn from 84x84 frames. {USE_WRAP}")
        if self._fresh:
            self._opened_at = self._steps
            self._after_an_end = self._ended
            self._score = 0.0
        if self._steps % LOOK_EVERY == 0:
            self._look(to_frames(screen[None])[0].copy())
        if self._visit:
            self._review(self._visit)
        self._owed_outcome = True
        visit = self._visit
        seen = (screen if full_screen else to_frames(screen[None])[0]).copy()
        if visit is None:
            return self._actions[derive(self._seed, self._steps) % len(self._actions)]
        if visit.lesson:
            return visit.lesson.act(seen, self._fresh)
        assert visit.actor is not None
        return int(visit.actor(seen[None], np.array([self._fresh]))[0])

    # Noticing a change.

    def _look(self, frame: np.ndarray) -> None:
        visit = self._visit
        if visit:
            visit.observer.look(frame)
        if not shown(frame[None])[0]:
            return
        self._window.append(Look(frame, layout(frame)))
        if visit:
            visit.compare(self._window[-1], opening=self._steps - self._opened_at < OPENING)
            if len(self._window) > WINDOW:
                visit.admit(self._window.popleft())
        strange = [look for look in self._window if look.strange]
        if len(strange) >= STRANGE:
            self._window.clear()
            self._judge(strange)
            self._admit(strange)

    def _judge(self, looks: list[Look]) -> None:
        """The screen was cut to something else: a game that it has just left, a known one, this one, or a new one."""
        for earlier in reversed(self._left):
            if np.median([earlier.home.likeness(look.layout) for look in looks]) >= ALIKE:
                return self._go_back(earlier)
        self._keep()  # so that the mapper knows this game too
        identity = self._identify([look.frame for look in looks])
        visit = self._visit
        if not (visit and (self._family(identity) == visit.family if identity.known else visit.is_intact_in(looks))):
            self._turn_to(identity, "screen")

    def _review(self, visit: Visit) -> None:
        """The checks that need more play than a few looks."""
        if visit.settled:
            self._left.clear()
        if visit.lesson and visit.spent + visit.steps == int(LATE * self._budget):
            visit.observer = Observer()
        if visit.lesson and visit.lesson.ready and visit.spent + visit.steps >= self._budget:
            self._keep()
            visit.lesson = None
            visit.actor = self._saved.agent.actor(visit.task, derive(self._seed, self._steps))
            self._fresh = True
        elif visit.steps == OPENING_STEPS and not visit.confirmed:
            self._look_again(visit)
        elif visit.actor and visit.steps and visit.steps % STRETCH == 0:
            self._check_policy(visit)

    def _look_again(self, visit: Visit) -> None:
        """With as many frames as the benchmark identifies a game from."""
        frames = visit.frames
        identity = self._identify(frames)
        mistaken = self._family(identity) != visit.family if identity.known else not visit.new and self._has_room()
        if mistaken and not visit.settled:
            self._turn_to(identity, "second look")
            self._admit([Look(frame, layout(frame)) for frame in frames])

    def _check_policy(self, visit: Visit) -> None:
        """For a change that left the screen's layout as it was."""
        looks = list(self._window)
        identity = self._identify([look.frame for look in looks]) if looks else Identity(None, known=False)
        other = self._family(identity) if identity.known and self._family(identity) != visit.family else None
        repeated = other is not None and other == self._suspect
        self._suspect = other
        history = self._history(visit.task)
        if repeated:
            self._turn_to(identity, "screen")
            self._admit(looks)
        elif history.conduct is None:
            history.conduct = visit.observer.record()
        elif visit.observer.moves_otherwise(history.conduct):
            self._try_a_look_alike(visit, "moves otherwise")
        elif visit.observer.pays_less(history.conduct):
            self._try_a_look_alike(visit, "pays less")
        elif visit.observer.record():  # it has passed for long enough, so a later doubt starts afresh
            visit.tried = frozenset()

    def _identify(self, frames: list[np.ndarray]) -> Identity:
        identity = Identity(None, known=False, confidence=0)
        if self._saved.manifest.tasks:
            identity = self._saved.agent.identify(np.stack(frames))
        self.confidence = identity.confidence
        return identity

    # Turning to another task.

    def _turn_to(self, identity: Identity, reason: Reason) -> None:
        """With no room for another task, an unknown game gets the nearest."""
        if not identity.known and self._has_room():
            return self._enter(self._open_new(), reason)
        family = self._family(identity)
        for earlier in reversed(self._left):
            if earlier.family == family and not earlier.new:
                return self._go_back(earlier)
        self._enter(self._open_known(self._members(family)[-1]), reason)

    def _try_a_look_alike(self, visit: Visit, reason: Reason) -> None:
        """Another of the family's tasks that could be this game, or else a new one that starts from this policy."""
        tried = visit.tried | {visit.task}
        members = self._members(visit.family)
        usual = {task: self._history(task).conduct for task in members if task not in tried}
        fitting = [task for task, each in usual.items() if each is None or not visit.observer.moves_otherwise(each)]
        if fitting:
            following = self._open_known(fitting[-1])
        elif len(members) < MOST_ALIKE and self._has_room():
            following = self._open_new(alike=visit)
        else:
            return
        following.tried = tried
        following.frames = visit.frames[-WINDOW:]
        following.fixtures = visit.fixtures
        following.home = visit.home
        following.elsewhere = visit.elsewhere
        self._enter(following, reason)

    def _open_new(self, alike: Visit | None = None) -> Visit:
        task = len(self._saved.manifest.tasks)
        lesson = self._saved.restore().open_lesson(self._request(alike=alike.task if alike else None))
        return Visit(task=task, family=alike.family if alike else task, new=True, lesson=lesson)

    def _open_known(self, task: int) -> Visit:
        history = self._history(task)
        visit = Visit(task=task, family=history.family, new=False, spent=history.spent or 0)
        if history.spent and history.spent < FINISHED * self._budget:
            visit.lesson = self._saved.restore().open_lesson(self._request(task=task, spent=history.spent))
        else:
            visit.actor = self._saved.agent.actor(task, derive(self._seed, self._steps))
        return visit

    def _enter(self, visit: Visit, reason: Reason) -> None:
        visit.confirmed = reason != "screen"
        if self._visit and reason == "screen":  # otherwise it looks the same, and no screen can lead back to it
            self._left.append(self._visit)
        visit.after_an_end = self._after_an_end and self._steps - self._opened_at < OPENING
        self._become(visit, reason)

    def _go_back(self, earlier: Visit) -> None:
        """Its lesson goes on where it was, with its replay."""
        excursion = self._visit
        while excursion and excursion is not earlier:
            if excursion.new:
                earlier.absorb(excursion)
            excursion = self._left.pop()
        self._become(earlier, "came back")

    def _become(self, visit: Visit, reason: Reason) -> None:
        self._visit = visit
        self._fresh = True
        self._score = None
        self._suspect = None
        self.task = visit.task
        self._familiar = not visit.new
        self.changes.append(Change(step=self._steps, task=visit.task, new=visit.new, reason=reason))

    def _admit(self, looks: list[Look]) -> None:
        """These are known to show the game that it is now in."""
        assert self._visit is not None
        for look in looks:
            self._visit.admit(Look(look.frame, look.layout, at_home=True))

    # What is stored.

    def _keep(self) -> None:
        """Make the lesson so far part of the agent in memory."""
        visit = self._visit
        if not (visit and visit.lesson and visit.lesson.ready):
            return
        agent, learned = visit.lesson.taught(np.stack(visit.frames))
        self._saved.keep(agent)
        self._left.clear()  # their lessons go on from an agent that is now out of date
        manifest = self._saved.manifest
        spent = visit.spent + visit.steps
        finished = spent >= FINISHED * self._budget
        manifest.lessons += visit.new
        manifest.tasks[learned.task] = Label(
            game=self._saved.game_of(learned.task) or visit.name or f"game-{learned.task}",
            score=fmean(visit.scores) if visit.scores else None,
            episodes=len(visit.scores),
            learn_steps=spent,
            while_learning=True,
        )
        manifest.histories[learned.task] = History(
            family=visit.family,
            spent=None if finished else spent,
            conduct=visit.observer.record() if finished else None,
        )
        self.task = visit.task = learned.task
        self._familiar = True
        visit.new = False

    def _request(self, **fields: Any) -> StepwiseRequest:
        seed = derive(self._seed, "lesson", self._steps)
        return StepwiseRequest(budget=self._budget, seed=seed, actions=self._actions, threads=self._threads, **fields)

    def _history(self, task: int) -> History:
        return self._saved.manifest.histories.setdefault(task, History(family=task))

    def _family(self, identity: Identity) -> int:
        assert identity.task is not None
        return self._history(identity.task).family

    def _members(self, family: int) -> list[int]:
        return [task for task in sorted(self._saved.manifest.tasks) if self._history(task).family == family]

    def _has_room(self) -> bool:
        most = self._saved.agent.max_tasks
        return most is None or len(self._saved.manifest.tasks) < most


def _manifest_in(folder: Path) -> bytes | None:
    path = folder / store.MANIFEST
    return path.read_bytes() if path.exists() else None
