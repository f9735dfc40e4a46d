"""Noticing, from pixels alone, that play is getting nowhere."""

import numpy as np

from dellcli.rl.player.kernels import kernel

MEMORY = 64  # decisions. The shades that a pixel has had are remembered for between one and two such spans
SHADE = 3  # the low bits of a grey level that do not count, which leaves 32 shades
FLASH = 0.25  # the share of pixels that change at once in a flash or a cut
PATIENCE = 32  # decisions over which the share of frames with something new is averaged
STALLED = 0.12  # that share. A clock or a gauge alone stays under it
STALL_EPSILON = 0.5  # the chance of starting a random action, while stalled


class Stalls:
    """For N environments. A player that stands still or goes round in a loop shows nothing new, however it flickers."""

    def __init__(self) -> None:
        self.decisions = 0
        self.shades = np.zeros(0, np.uint32)

    def __call__(self, frames: np.ndarray, reset: np.ndarray) -> np.ndarray:
        """uint8 (N, H, W) and a bool (N,) mask of new episodes -> which are stalled, bool (N,)."""
        pixels = frames[:, ::2].copy()  # hardly anything is one row high
        is_new_span = self.decisions % MEMORY == 0
        if self.shades.shape[1:] != pixels.shape:
            self.shades = np.zeros((2, *pixels.shape), np.uint32)  # a bit for each: in the last span, and in this one
            self.news = np.ones(len(frames))
            self.before = pixels
            is_new_span = True
        self.news += (_note(pixels, self.before, self.shades, is_new_span) - self.news) / PATIENCE
        self.before = pixels
        self.news[reset] = 1
        self.decisions += 1
        if self.decisions % MEMORY == 0:
            self.shades[0] = self.shades[1]
            self.shades[1] = 0
        return self.news < STALLED


@kernel
def _note(frames: np.ndarray, before: np.ndarray, shades: np.ndarray, is_new_span: bool) -> np.ndarray:
    """Take the frames in, and say which showed something new. A row that is as it was has been noted already.

    A flash clears the memory. Otherwise one in the player's own shade would hide the player everywhere.
    """
    envs, height, width = frames.shape
    new = np.empty(envs)
    changed = np.empty(height, np.uint32)
    for env in range(envs):
        frame, previous = frames[env], before[env]
        earlier, latest = shades[0, env], shades[1, env]
        for y in range(height):
            count = np.uint16(0)
            for x in range(width):
                count = np.uint16(count + (frame[y, x] != previous[y, x]))
            changed[y] = count
        is_flash = changed.sum() > FLASH * frame.size
        if is_flash:
            shades[:, env] = 0
        unseen = np.uint32(0)
        for y in range(height):
            if changed[y] or is_flash or is_new_span:
                for x in range(width):
                    shade = np.uint32(np.uint32(1) << np.uint32(frame[y, x] >> SHADE))
                    unseen = np.uint32(unseen | (shade & ~(earlier[y, x] | latest[y, x])))
                    latest[y, x] |= shade
        new[env] = unseen != 0
    return new
