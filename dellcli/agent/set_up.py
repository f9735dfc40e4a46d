"""Finding the screen once, ahead of lessons and scores that are played through a capture with a window."""

from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from dellcli.agent.deployed.stage import Backgrounds
from dellcli.agent.deployed.stored import StoredRepertoire
from dellcli.agent.finding.finder import ScreenFinder
from dellcli.agent.saved import SavedAgent
from dellcli.envs.capture import Capture, Found
from dellcli.envs.play import watch_opening
from dellcli.recognition import NO_TASK, Identity

MOST_STEPS = 2000


class NoGames:
    tasks = ()

    def background(self, task: int) -> None:
        return None

    def identify(self, frames: np.ndarray) -> Identity:
        return NO_TASK


def with_screen_found(capture: Capture | None, game: str, saved: SavedAgent | None = None) -> Capture | None:
    """From the game's opening, as a deployed agent would find it. If it is not found, the picture stays whole."""
    if capture is None or capture.window is None or capture.found:
        return capture
    finder = ScreenFinder(Backgrounds(StoredRepertoire(saved)) if saved else NoGames())
    for picture in islice(cycle(watch_opening(game, 0, full_screen=True, capture=capture)), MOST_STEPS):
        finder.see(picture, None)
        if finder.fit and finder.fit.corners is not None:
            height, width = finder.fit.shape
            return replace(capture, found=Found(tuple(map(tuple, finder.fit.corners.tolist())), (height, width)))
    return capture
