"""The loop that plays: a picture, the agent and the stick, fifteen times a second."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from dellcli.config import DriveFlags
from dellcli.driving.episodes import GAME_OVER, End, Episode
from dellcli.driving.scoreboard import Scoreboard
from dellcli.driving.sources import Pictures
from dellcli.driving.sticks import Stick
from dellcli.errors import DellError
from dellcli.runtime.realtime import STEP_SECONDS

if TYPE_CHECKING:
    from dellcli.driving.window import Window

log = logging.getLogger(__name__)

LONGEST_PAUSE = 30.0  # seconds for which it waits for its window
SAVE_EVERY = 300.0  # seconds, at the next end of a game
LATE = 1.5  # steps between two pictures, from which one counts as missed


class EndedEpisode(BaseModel):
    steps: int
    score: int | None  # the last that was read
    end: End


class Played(BaseModel):
    steps: int = 0
    missed_steps: int = 0
    episodes: list[EndedEpisode] = []
    actions: list[int] = []  # only in a recording, as is the next
    rewards: list[int] = []  # of each step's picture, so each follows the action before it


@dataclass(frozen=True, kw_only=True)
class Connection:
    """The ways to a console."""

    pictures: Pictures
    stick: Stick
    scoreboard: Scoreboard | None
    window: "Window | None"  # without one, the console can always be played


@dataclass(kw_only=True)
class Driver:
    """`played` and `picture` stand however the play ends."""

    agent: Any
    flags: DriveFlags
    console: Connection
    after_step: Callable[["Driver", int], None] = lambda driver, action: None
    played: Played = field(default_factory=Played)
    picture: np.ndarray | None = None
    _is_owed: bool = False  # whether the agent has yet to be told what its last action led to
    _saved_at: float = field(default_factory=time.monotonic)
    _seen_at: float | None = None

    def run(self) -> None:
        flags = self.flags
        deadline = time.monotonic() + 60 * (flags.minutes or np.inf)
        if self.console.window:
            self.console.window.activate()
        self._wait_for_the_console()
        episode = self._open_episode(None)
        while time.monotonic() < deadline and self._take_picture():
            assert self.picture is not None
            change = self.console.scoreboard.see(self.picture) if self.console.scoreboard else 0
            end = episode.see(self.picture, change)
            if self._is_owed:
                self._is_owed = False
                self.agent.observe(max(change, 0), end in GAME_OVER, end is not None and end not in GAME_OVER)
            if end:
                self._note_end(episode, end, change)
                if len(self.played.episodes) == flags.episodes:
                    return
                episode = self._open_episode(end)
            else:
                self._act(max(change, 0))

    def _act(self, reward: int) -> None:
        action = int(self.agent(self.picture))
        self._is_owed = True
        self.console.stick.hold(action)
        self.played.steps += 1
        if self.flags.record:
            self.played.actions.append(action)
            self.played.rewards.append(reward)
        self.after_step(self, action)

    def _take_picture(self) -> bool:
        """Whether there is one. Whatever came between the console and the agent never reaches the agent."""
        while True:
            try:
                picture = next(self.console.pictures, None)
            except Exception:
                self._obstacle()  # a window that has just been closed is the likely cause, and says so
                raise
            if not self._wait_for_the_console():
                break
        now = time.monotonic()
        if self._seen_at and now - self._seen_at >= LATE * STEP_SECONDS:
            self.played.missed_steps += round((now - self._seen_at) / STEP_SECONDS) - 1
        self._seen_at = now
        self.picture = self.picture if picture is None else picture
        return picture is not None

    def _obstacle(self) -> str | None:
        return self.console.window.obstacle() if self.console.window else None

    def _wait_for_the_console(self) -> bool:
        """Whether it had to."""
        if not (cause := self._obstacle()):
            return False
        self.console.stick.hold(0)
        self.agent.reset()
        self._is_owed = False
        self._seen_at = None
        log.warning("%s. The play waits for up to %.0f seconds.", cause, LONGEST_PAUSE)
        deadline = time.monotonic() + LONGEST_PAUSE
        while cause := self._obstacle():
            if time.monotonic() > deadline:
                raise DellError(f"{cause}.")
            time.sleep(STEP_SECONDS)
        return True

    def _note_end(self, episode: Episode, end: End, change: int) -> None:
        now = self.console.scoreboard.score if self.console.scoreboard else None
        score = None if now is None else now - min(change, 0)
        self.played.episodes.append(EndedEpisode(steps=episode.steps, score=score, end=end))
        points = "" if score is None else f", and scored {score:,}"
        log.info("Game %d lasted %s steps%s.", len(self.played.episodes), f"{episode.steps:,}", points)

    def _open_episode(self, after: End | None) -> Episode:
        self.console.stick.hold(0)
        if self.flags.learn and time.monotonic() > self._saved_at + SAVE_EVERY:
            with suppress(DellError):  # the end of the play tries again
                self.agent.save()
            self._saved_at = time.monotonic()
        if after != "new game":
            self.console.stick.start_game()
            if self.console.scoreboard:
                self.console.scoreboard.start_game()
        self._seen_at = None
        patience = round(self.flags.patience / STEP_SECONDS) if self.console.scoreboard else None
        return Episode(patience, self.flags.episode_steps)
