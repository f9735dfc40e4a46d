"""Telling a captured picture from a drawn one, by the grain that noise and compression leave."""

import numpy as np

from dellcli.rl.player.kernels import kernel

SMALLEST = (192, 160)  # anything less is not a capture of a whole screen
FAINT = 4  # grey levels: the largest step in a ripple
# Kinds of ripple from which a picture is a capture. benchmarks/consoles/grain.py shows why.
GRAINY = 6
EVERY = 2  # rows


def is_capture(frames: np.ndarray) -> bool:
    """Whether any of the uint8 (N, H, W) frames has grain. Flat colours, gradients and smooth edges have none."""
    if frames.shape[1] < SMALLEST[0] or frames.shape[2] < SMALLEST[1]:
        return False
    return ripples(np.require(frames, np.uint8, ["C", "W"]), GRAINY) >= GRAINY


@kernel
def ripples(frames: np.ndarray, enough: int) -> int:
    """The most kinds of ripple in one frame, up to `enough`. A ripple is a faint step along a row, and one back.

    The two must differ in size. A drawing would need three colours of nearly the same grey side by side for that.
    """
    most = 0
    kinds = np.empty(enough, np.int64)
    for frame in frames:
        count = 0
        for y in range(0, len(frame), EVERY):
            row = frame[y]
            last = np.int64(0)
            for x in range(1, len(row) if _has_faint_step(row) else 0):
                step = np.int64(row[x]) - np.int64(row[x - 1])
                if step * last < 0 and step != -last and abs(step) <= FAINT and abs(last) <= FAINT:
                    kind = (np.int64(row[x]) * 16 + step) * 16 + last
                    known = False
                    for n in range(count):
                        known |= kinds[n] == kind
                    if not known:
                        kinds[count] = kind
                        count += 1
                        if count == enough:
                            return enough
                if step:
                    last = step
        most = max(most, count)
    return most


@kernel
def _has_faint_step(row: np.ndarray) -> np.bool_:
    """It is simple enough to vectorise, so a drawing costs next to nothing."""
    least = np.uint8(255)
    for x in range(len(row) - 1):
        least = min(least, np.uint8(max(row[x], row[x + 1]) - min(row[x], row[x + 1]) - np.uint8(1)))
    return least < FAINT
