"""A lesson for a console that does not wait. Whatever takes it long, such as calibrating, goes on beside the play."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from dellcli.agent.deployed.assignment import HOLD, Outcome
from dellcli.interfaces import Agent, Learned, StepwiseLesson, StepwiseRequest
from dellcli.runtime.seeds import derive

DEADLINE = 0.02  # seconds that a step waits for the lesson


class BackgroundLesson(StepwiseLesson):
    """Gives each step to a thread. While that is overdue, play is random, and the lesson is shown none of it."""

    def __init__(self, lesson: StepwiseLesson, request: StepwiseRequest) -> None:
        self._lesson = lesson
        self._request = request
        self._thread = ThreadPoolExecutor(1)
        self._overdue: Future[Any] | None = None
        self._outcome = Outcome()
        self._idle_steps = 0
        self._was_ready = False

    @property
    def ready(self) -> bool:
        return self._was_ready

    @property
    def is_busy(self) -> bool:
        return bool(self._overdue and not self._overdue.done())

    @property
    def trouble(self) -> str | None:
        return None if self._overdue else self._lesson.trouble

    def act(self, frame: np.ndarray, reset: Any) -> Any:
        action = self._in_time(lambda is_broken: self._lesson.act(frame, reset or is_broken))
        if not self._overdue:
            return action
        self._idle_steps += 1
        return self._request.actions[derive(self._request.seed, self._idle_steps // HOLD) % len(self._request.actions)]

    def watch(self, frame: np.ndarray, reset: bool, action: int) -> None:
        self._in_time(lambda is_broken: self._lesson.watch(frame, reset or is_broken, action))

    def observe(self, reward: Any, terminated: Any, truncated: Any, lives: Any) -> None:
        self._outcome = Outcome(reward, terminated, truncated, lives)
        if not self._overdue:
            self._lesson.observe(*self._outcome)

    def taught(self, frames: np.ndarray) -> tuple[Agent, Learned]:
        if self._overdue:
            self._overdue.result()
        return self._lesson.taught(frames)

    def _in_time(self, step: Callable[[bool], Any]) -> Any:
        """`step` is told whether this frame breaks with the last that the lesson saw."""
        is_broken = self._overdue is not None
        if self._overdue:
            if not self._overdue.done():
                return None
            self._overdue.result()
            self._lesson.observe(*Outcome(truncated=True, lives=self._outcome.lives))  # its action came to nothing
        self._overdue = running = self._thread.submit(step, is_broken)
        if not wait([running], DEADLINE).done:
            return None
        self._overdue = None
        self._was_ready = self._lesson.ready
        return running.result()
