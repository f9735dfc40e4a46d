"""When to look for the game in a picture, and which fit to take.

A search is a generator that is advanced once a step, so that no step takes long.
"""

import importlib.util
import logging
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from dellcli.agent.finding.alignment import edges_in_place, refined, rough_corners, snapped
from dellcli.agent.finding.fit import Fit, fit_colours, fit_to_background
from dellcli.agent.finding.outlines import is_slanted, outlines, round_the_motion
from dellcli.agent.finding.palette import Palette, levels_agree, may_be_the_games_own
from dellcli.envs.geometry import whole
from dellcli.envs.screen import CONSOLE, resized, shown, to_frames, to_grey
from dellcli.errors import DellError
from dellcli.recognition import Identity
from dellcli.rl.player.grain import is_capture

log = logging.getLogger(__name__)

SMALLEST = 150  # pixels to a side of a picture in which a game is looked for
CHECK_EVERY = 8  # steps
LONGEST_WAIT = 1024  # steps between searches, which double while they find nothing
PATIENCE = 4  # checks in a row that must fail, where the picture may well be an exact screen
OUTLINES = 2  # that are searched, besides the whole picture
PLAINLY_ALIKE = 0.6  # the likeness of a rough guess, from which no further game is tried
REFINED = 2  # of the guesses
# Shares of a background's edges. benchmarks/consoles/finding.py shows them in the pretraining games.
IN_PLACE = 0.6  # with as many, no search is made
FOUND = 0.3  # with fewer, a search has failed. With more, the mapper must still agree
BETTER = 0.1  # than the present fit, which it is to replace
READABLE = 0.25  # what it is worth that a fit gives levels which the policy can read


class Games(Protocol):
    """Those that the agent knows."""

    @property
    def tasks(self) -> Sequence[int]: ...

    def background(self, task: int) -> np.ndarray | None:
        """uint8 (H, W), if its policy has one."""

    def identify(self, frames: np.ndarray) -> Identity: ...


class Guess(NamedTuple):
    likeness: float
    corners: np.ndarray
    outline: np.ndarray
    task: int
    background: np.ndarray


class Found(NamedTuple):
    fit: Fit
    quality: float


Search = Generator[None, None, Fit | None]


class ScreenFinder:
    """`corners` are the user's. The game is then looked for within those alone."""

    fit: Fit | None  # None leaves the picture as it is
    _shape: tuple[int, ...]  # of the pictures

    def __init__(self, games: Games, corners: np.ndarray | None = None) -> None:
        self._games = games
        self._corners = corners
        self._has_warned = False
        self._begin(())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_search": None}

    def see(self, picture: np.ndarray, task: int | None) -> bool:
        """Take each step's picture, and the known task that it is taken for. Returns whether `fit` has changed."""
        before = self.fit
        if picture.shape[:2] != self._shape:
            self._check_corners(picture)
            self._begin(picture.shape[:2])
            self.fit = None if self._corners is None else fit_colours(picture, self._corners, CONSOLE)
        if min(self._shape) >= SMALLEST:
            self._look(picture, task)
        return self.fit is not before

    def _check_corners(self, picture: np.ndarray) -> None:
        height, width = picture.shape[:2]
        if self._corners is not None and not (np.abs(self._corners / (width, height) - 0.5) <= 0.75).all():
            raise DellError(f"The corners lie far outside the picture, which is {width} wide and {height} high.")

    def _begin(self, shape: tuple[int, ...]) -> None:
        self.fit = None
        self._shape = shape
        self._search: Search | None = None
        self._settled: set[int] = set()  # the tasks whose background has been seen through this fit
        self._task: int | None = None
        self._steps = 0
        self._failures = 0
        self._due = 0
        self._wait = CHECK_EVERY
        self._first: np.ndarray | None = None  # against which motion is seen

    @property
    def _may_be_exact(self) -> bool:
        return self.fit is None and self._shape[1] == CONSOLE[1]

    def _look(self, picture: np.ndarray, task: int | None) -> None:
        self._steps += 1
        if task != self._task and task is not None:
            self._task = task
            self._failures = self._due = 0
            self._wait = CHECK_EVERY
        if self._search:
            self._go_on(self._search)
        elif self._steps % CHECK_EVERY == 1 and self._steps >= self._due and self._has_cause(picture, task):
            self._search = self._find(picture.copy(), task)
            self._due = self._steps + self._wait
            self._wait = min(2 * self._wait, LONGEST_WAIT)

    def _go_on(self, search: Search) -> None:
        try:
            self._search = None  # Ctrl-C in the middle of a search ends it
            next(search)
            self._search = search
        except StopIteration as end:
            if end.value:
                self.fit = end.value
                self._settled = set()

    def _has_cause(self, picture: np.ndarray, task: int | None) -> bool:
        if self._may_be_exact and (task in self._settled or (task is None and picture.ndim == 2)):
            return False
        if not shown(picture[None, ..., 1] if picture.ndim == 3 else picture[None])[0]:
            return False
        if task is not None and self._fits(picture, task):
            self._settled.add(task)
            self._failures = 0
            return False
        self._failures += 1
        return self._failures >= (PATIENCE if self._may_be_exact or self._settled else 1)

    def _fits(self, picture: np.ndarray, task: int) -> bool:
        """Later levels may have other colours, so those count only until the background has once been seen."""
        background = self._games.background(task)
        if background is None:
            return True
        edges, is_readable = self._at_present(picture, background)
        return edges >= IN_PLACE and (is_readable or task in self._settled)

    def _find(self, picture: np.ndarray, task: int | None) -> Search:
        nearest = self._games.identify(to_frames(_screen(self.fit, picture)[None])).task if task is None else task
        suspects = sorted(self._games.tasks, key=lambda each: each != nearest)
        found = yield from self._recolour(picture, suspects if task is None else [task])
        if found is None and not (self._may_be_exact and task is None) and self._has_opencv():
            found = yield from self._align(picture, suspects[:1] if self._may_be_exact else suspects)
            if found is None and task is None:
                return self._for_a_new_game(picture)
        return found and found.fit

    def _recolour(self, picture: np.ndarray, suspects: list[int]) -> Generator[None, None, Found | None]:
        """For a game that is in its place already."""
        for task in suspects:
            background = self._games.background(task)
            yield
            if background is None or (self.fit.shape if self.fit else self._shape) != background.shape:
                continue
            if task not in self._settled and _judged(self.fit, picture, background)[0] >= IN_PLACE:
                fit = fit_to_background(picture, self.fit.corners if self.fit else None, background)
                yield
                if found := self._if_better(fit, picture, task, background):
                    return found
        return None

    def _align(self, picture: np.ndarray, suspects: list[int]) -> Generator[None, None, Found | None]:
        grey = to_grey(picture)
        yield
        has_grain = is_capture(grey[None])
        places = [*outlines(grey)[:OUTLINES], whole(grey.shape)] if self._corners is None else [self._corners]
        guesses = []
        for task in suspects:
            yield
            if (background := self._games.background(task)) is None:
                continue
            for outline in places:
                yield
                guesses.append(Guess(*rough_corners(grey, outline, background), outline, task, background))
            if max((guess.likeness for guess in guesses), default=0) >= PLAINLY_ALIKE:
                break
        found = []
        for guess in sorted(guesses, key=lambda guess: -guess.likeness)[:REFINED]:
            yield
            may_slant = has_grain or is_slanted(guess.outline)
            corners = yield from refined(grey, guess.corners, guess.background, may_slant)
            fit = fit_to_background(picture, snapped(corners, guess.outline, guess.background), guess.background)
            yield
            found.append(self._if_better(fit, picture, guess.task, guess.background))
        return max(filter(None, found), key=lambda each: each.quality, default=None)

    def _if_better(self, fit: Fit, picture: np.ndarray, task: int, background: np.ndarray) -> Found | None:
        edges, is_readable = _judged(fit, picture, background)
        present, was_readable = self._at_present(picture, background)
        quality = edges + READABLE * is_readable
        if edges < FOUND or quality < present + READABLE * (was_readable or task in self._settled) + BETTER:
            return None
        identity = self._games.identify(to_frames(fit.screen(picture)[None]))
        return Found(fit, quality) if identity.known and identity.task == task else None

    def _at_present(self, picture: np.ndarray, background: np.ndarray) -> tuple[float, bool]:
        edges, is_readable = _judged(self.fit, picture, background)
        is_untouched = self.fit is None and self._shape == background.shape
        return edges, is_readable or (is_untouched and may_be_the_games_own(picture, background))

    def _for_a_new_game(self, picture: np.ndarray) -> Fit | None:
        """A game that follows another is likely to be where that one was."""
        if self.fit:
            return None if self.fit.recolouring is None else replace(self.fit, recolouring=None)
        grey = to_grey(picture)
        if self._first is None:
            self._first = grey
        if (corners := round_the_motion(grey, self._first)) is None:
            return None
        fit = fit_colours(picture, corners, CONSOLE)
        is_plain = np.array_equal(corners, whole(grey.shape)) and fit.palette in (None, Palette())
        return None if is_plain else fit

    def _has_opencv(self) -> bool:
        """An export is installed without it."""
        is_installed = importlib.util.find_spec("cv2") is not None
        if not (is_installed or self._has_warned):
            log.warning("Looking for the game within this picture needs OpenCV: pip install opencv-python-headless.")
            self._has_warned = True
        return is_installed


def _screen(fit: Fit | None, picture: np.ndarray) -> np.ndarray:
    return fit.screen(picture) if fit else to_grey(picture)


def _judged(fit: Fit | None, picture: np.ndarray, background: np.ndarray) -> tuple[float, bool]:
    """The share of the background's edges that are in place, and whether the policy can read the screen's levels."""
    screen = _screen(fit, picture)
    is_restored = not fit.is_flat if fit else is_capture(screen[None])
    screen = resized(screen, background.shape)
    return edges_in_place(screen, background), is_restored or levels_agree(screen, background)
