"""What an agent that learns as it goes holds about the game in front of it. All of it is of bounded size."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from dellcli.agent.conduct import Observer
from dellcli.agent.scenes import ALIKE, INTACT, Fixtures, Scenes
from dellcli.envs.play import OPENING_STEPS, Actor
from dellcli.interfaces import StepwiseLesson

MOST_FRAMES = 400
EPISODES = 16


@dataclass
class Look:
    frame: np.ndarray  # 84x84
    layout: np.ndarray
    at_home: bool = False  # whether it is like the game's own scenes
    excused: bool = False  # or else like one from which the game has come back

    @property
    def strange(self) -> bool:
        return not (self.at_home or self.excused)


@dataclass(eq=False, kw_only=True)
class Visit:
    """A stay in one game, under a lesson or a stored policy."""

    task: int
    family: int
    new: bool  # whether the task is not stored yet
    name: str | None = None  # for its label, if the environment gave one
    lesson: StepwiseLesson | None = None
    actor: Actor | None = None
    spent: int = 0  # the steps that the lesson had before this visit
    steps: int = 0
    after_an_end: bool = False  # whether it began as an episode opened
    confirmed: bool = False  # whether it needs no second look
    tried: frozenset[int] = frozenset()  # the family's tasks that have just been found wanting
    home: Scenes = field(default_factory=Scenes)
    elsewhere: Scenes = field(default_factory=Scenes)
    fixtures: Fixtures = field(default_factory=Fixtures)
    observer: Observer = field(default_factory=Observer)
    frames: list[np.ndarray] = field(default_factory=list)  # spread over the visit
    scores: deque[float] = field(default_factory=lambda: deque(maxlen=EPISODES))
    _offered: int = 0
    _stride: int = 1

    @property
    def settled(self) -> bool:
        """Until then, it may turn out to be a scene of the game before."""
        return self.lesson.ready if self.lesson else self.steps > OPENING_STEPS

    def compare(self, look: Look, opening: bool) -> None:
        """An episode never opens on a later level, so then nothing is excused."""
        look.at_home = self.home.likeness(look.layout) >= ALIKE
        look.excused = not (look.at_home or opening) and self.elsewhere.likeness(look.layout) >= ALIKE

    def is_intact_in(self, looks: list[Look]) -> bool:
        return bool(np.median([self.fixtures.kept(look.layout) for look in looks]) >= INTACT)

    def admit(self, look: Look) -> None:
        (self.elsewhere if look.excused else self.home).add(look.layout)
        if not look.at_home:
            return
        self.fixtures.add(look.layout)
        if self._offered % self._stride == 0:
            self.frames.append(look.frame)
        self._offered += 1
        if len(self.frames) == MOST_FRAMES:
            del self.frames[1::2]
            self._stride *= 2

    def absorb(self, excursion: "Visit") -> None:
        """What was taken for a new game came back to this one, so it was a title screen, a flash or a level."""
        is_title = excursion.after_an_end and excursion.steps < OPENING_STEPS
        for each in excursion.home.layouts:
            (self.home if is_title else self.elsewhere).add(each)
