"""Noticing, from pixels alone, that play is getting nowhere."""

import numpy as np

from dellcli.rl.player.kernels import kernel

MEMORY = 64  # decisions. A pixel's range of levels is remembered for between one and two such spans
MARGIN = 12  # grey levels beyond that range, from which a pixel shows something new
PATIENCE = 32  # decisions over which the share of frames with something new is averaged
STALLED = 0.12  # that share. A clock or a gauge alone stays under it
STALL_EPSILON = 0.5  # the chance of starting a random action, while stalled


class Stalls:
    """For N environments. A player that stands still or goes round in a loop shows nothing new, however it flickers."""

    def __init__(self) -> None:
        self.decisions = 0
        self.lowest = np.zeros(0, np.uint8)

    def __call__(self, frames: np.ndarray, reset: np.ndarray) -> np.ndarray:
        """uint8 (N, H, W) and a bool (N,) mask of new episodes -> which are stalled, bool (N,)."""
        pixels = np.ascontiguousarray(frames[:, ::2]).reshape(len(frames), -1)  # hardly anything is one row high
        if self.lowest.shape[1:] != pixels.shape:
            self.lowest = np.stack([pixels, pixels])  # over this span and the last, then over this one alone
            self.highest = self.lowest.copy()
            self.news = np.ones(len(frames))
        new = _widen(pixels, self.lowest, self.highest)
        self.news += (new - self.news) / PATIENCE
        self.news[reset] = 1
        self.decisions += 1
        if self.decisions % MEMORY == 0:
            for bound in (self.lowest, self.highest):
                bound[0] = bound[1]
                bound[1] = pixels
        return self.news < STALLED


@kernel
def _widen(frames: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """Take the frames into the ranges, and say which showed something new. Each loop is simple enough to vectorise."""
    new = np.empty(len(frames))
    for env in range(len(frames)):
        frame, low, high = frames[env], lowest[0, env], highest[0, env]
        beyond = np.uint8(0)
        for n in range(len(frame)):
            nearest = min(max(frame[n], low[n]), high[n])
            beyond = max(beyond, np.uint8(max(frame[n], nearest) - min(frame[n], nearest)))
        new[env] = beyond > MARGIN
        for span in range(2):
            low, high = lowest[span, env], highest[span, env]
            for n in range(len(frame)):
                low[n] = min(low[n], frame[n])
                high[n] = max(high[n], frame[n])
    return new
