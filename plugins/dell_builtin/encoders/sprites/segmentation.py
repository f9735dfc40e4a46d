"""Cutting a screen into sprites.

A *part* is a small connected patch of one grey level that is not in the background. A *sprite* is a group of parts
that touch. Large patches are scenery whatever the background says, so a screen that scrolls or changes colour still
gives clean sprites.
"""

import numpy as np

from dellcli.rl import kernel

# A box is a row of int32. BOTTOM and RIGHT lie just outside it. STILL counts its pixels that match the background.
TOP, BOTTOM, LEFT, RIGHT, LEVEL, AREA, STILL = range(7)
FIELDS = 7
MAX_WIDTH, MAX_HEIGHT = 48, 52  # in pixels: anything larger is scenery
MAX_PARTS = 160
STRIPE_GAP = 2  # stripes and limbs of one level are one part if no more pixels than this lie between them
TALL = 0.7  # the width that a row of pixels counts for, since pixels are wider than they are high
MAX_TRAVEL = 48  # in pixels, between two looks


@kernel
def _root(parents: np.ndarray, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@kernel
def _is_as_above(words: np.ndarray, y: int) -> np.bool_:
    differing = np.uint64(0)
    for word in range(words.shape[1]):
        differing |= words[y, word] ^ words[y - 1, word]
    return differing == 0


@kernel
def _find_ends(frame: np.ndarray, words: np.ndarray, y: int, ends: np.ndarray) -> int:
    """Fill `ends` with the columns at which a row's runs end, and return their number.

    Most of a screen is plain, and is crossed eight pixels at a time. The rest takes no branch, for none is predictable.
    """
    count = np.uint64(0)
    level = frame[y, 0]
    for word in range(words.shape[1]):
        if words[y, word] != np.uint64(level) * np.uint64(0x0101010101010101):
            for pixel in range(8):
                x = np.uint64(8 * word + pixel)
                ends[count] = x
                count += np.uint64(frame[y, x] != level)
                level = frame[y, x]
    ends[count] = frame.shape[1]
    return int(count) + 1


@kernel
def _connect_runs(frame: np.ndarray, runs: np.ndarray, parents: np.ndarray) -> int:
    """Fill `runs` with each row's stretches of one level, joined in `parents` to those above. Returns their number.

    Most rows are the same as the one above, and only make its runs taller.
    """
    height, width = frame.shape
    words = frame.view(np.uint64)
    ends = np.empty(width + 1, np.int64)
    count = above = 0
    for y in range(height):
        if y and _is_as_above(words, y):
            for run in range(above, count):
                runs[run, BOTTOM] += 1
                runs[run, AREA] += runs[run, RIGHT] - runs[run, LEFT]
            continue
        first = count
        left = 0
        for x in ends[: _find_ends(frame, words, y, ends)]:
            level = frame[y, np.uint64(left)]
            runs[count, TOP], runs[count, BOTTOM], runs[count, LEFT], runs[count, RIGHT] = y, y + 1, left, x
            runs[count, LEVEL], runs[count, AREA], runs[count, STILL] = level, x - left, 0
            parents[count] = count
            while above < first and runs[above, RIGHT] < left:
                above += 1
            other = above
            while other < first and runs[other, LEFT] <= x:
                if runs[other, LEVEL] == level:
                    one, two = _root(parents, other), _root(parents, count)
                    parents[max(one, two)] = min(one, two)
                other += 1
            count += 1
            left = x
        above = first
    return count


@kernel
def copy_box(into: np.ndarray, box: np.ndarray) -> None:
    """Assigning one array to another takes Numba seconds to compile."""
    for field in range(FIELDS):
        into[field] = box[field]


@kernel
def _absorb(boxes: np.ndarray, into: int, other: int) -> None:
    boxes[into, TOP] = min(boxes[into, TOP], boxes[other, TOP])
    boxes[into, BOTTOM] = max(boxes[into, BOTTOM], boxes[other, BOTTOM])
    boxes[into, LEFT] = min(boxes[into, LEFT], boxes[other, LEFT])
    boxes[into, RIGHT] = max(boxes[into, RIGHT], boxes[other, RIGHT])
    boxes[into, AREA] += boxes[other, AREA]
    boxes[into, STILL] += boxes[other, STILL]


@kernel
def _is_small(boxes: np.ndarray, n: int) -> bool:
    return boxes[n, RIGHT] - boxes[n, LEFT] <= MAX_WIDTH and boxes[n, BOTTOM] - boxes[n, TOP] <= MAX_HEIGHT


@kernel
def _stay_small(boxes: np.ndarray, one: int, other: int) -> bool:
    width = max(boxes[one, RIGHT], boxes[other, RIGHT]) - min(boxes[one, LEFT], boxes[other, LEFT])
    height = max(boxes[one, BOTTOM], boxes[other, BOTTOM]) - min(boxes[one, TOP], boxes[other, TOP])
    return width <= MAX_WIDTH and height <= MAX_HEIGHT


@kernel
def merge(boxes: np.ndarray, gap: int, across_levels: bool, bounded: bool) -> np.ndarray:
    """Join boxes that lie within `gap` pixels, in place. A joined box has the level of its largest member.

    Unless they are `bounded`, parts that touch can chain into one box as large as the maze.
    """
    count, largest = len(boxes), boxes[:, AREA].copy()
    for _ in range(2):  # a later box may bridge two earlier ones
        kept = 0
        for n in range(count):
            into = kept - 1
            while into >= 0:
                top, bottom = max(boxes[n, TOP], boxes[into, TOP]), min(boxes[n, BOTTOM], boxes[into, BOTTOM])
                left, right = max(boxes[n, LEFT], boxes[into, LEFT]), min(boxes[n, RIGHT], boxes[into, RIGHT])
                near = max(top - bottom, left - right) <= gap
                if (
                    near
                    and (across_levels or boxes[n, LEVEL] == boxes[into, LEVEL])
                    and (not bounded or _stay_small(boxes, n, into))
                ):
                    break
                into -= 1
            if into < 0:
                copy_box(boxes[kept], boxes[n])
                largest[kept] = largest[n]
                kept += 1
            else:
                _absorb(boxes, into, n)
                if largest[n] > largest[into]:
                    largest[into], boxes[into, LEVEL] = largest[n], boxes[n, LEVEL]
        if kept == count:
            break
        count = kept
    return boxes[:count]


@kernel
def find_parts(frame: np.ndarray, background: np.ndarray, player_levels: np.ndarray, bounded: bool) -> np.ndarray:
    """uint8 (H, W), with W a multiple of 8 -> boxes. Parts of `player_levels`, bool (256,), count even if still."""
    runs, parents = np.empty((frame.size, FIELDS), np.int32), np.empty(frame.size, np.int32)
    count = _connect_runs(frame, runs, parents)
    spans = runs[:count, :LEVEL].copy()
    for n in range(count):
        parents[n] = parents[parents[n]]  # a parent comes first, so it already points to its root
        if parents[n] != n:
            _absorb(runs, parents[n], n)
    for n in range(count):
        if _is_small(runs, parents[n]):
            still = 0
            for y in range(spans[n, TOP], spans[n, BOTTOM]):
                for x in range(spans[n, LEFT], spans[n, RIGHT]):
                    still += background[y, x] == runs[n, LEVEL]
            runs[parents[n], STILL] += still
    found = 0
    for n in range(count):
        if parents[n] == n and _is_small(runs, n) and (_has_moved(runs, n) or player_levels[runs[n, LEVEL]]):
            copy_box(runs[found], runs[n])
            found += 1
    return merge(runs[: min(found, 4 * MAX_PARTS)], STRIPE_GAP, False, bounded)[:MAX_PARTS].copy()


@kernel
def _has_moved(boxes: np.ndarray, n: int) -> bool:
    return 8 * boxes[n, STILL] < 7 * boxes[n, AREA]


@kernel
def centre(boxes: np.ndarray, n: int) -> tuple[float, float]:
    return (boxes[n, TOP] + boxes[n, BOTTOM]) / 2, (boxes[n, LEFT] + boxes[n, RIGHT]) / 2


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, [TOP, LEFT]] + boxes[:, [BOTTOM, RIGHT]]) / 2


@kernel
def match(now: np.ndarray, before: np.ndarray) -> np.ndarray:
    """For each box, which of the earlier ones it was, or -1. Pairs that are near and alike choose first."""
    costs = np.empty((len(now), len(before)), np.float32)
    olds = np.ascontiguousarray(before.T)  # so that all are compared at once
    tops, bottoms, lefts, rights, levels = olds[TOP], olds[BOTTOM], olds[LEFT], olds[RIGHT], olds[LEVEL]
    for n in range(len(now)):
        y, x = centre(now, n)
        height, width, level = now[n, BOTTOM] - now[n, TOP], now[n, RIGHT] - now[n, LEFT], now[n, LEVEL]
        for old in range(len(before)):
            was_y, was_x = (tops[old] + bottoms[old]) / 2, (lefts[old] + rights[old]) / 2
            taller = height - bottoms[old] + tops[old]
            wider = width - rights[old] + lefts[old]
            unlike = abs(taller) + 3 * abs(wider) + 16 * (level != levels[old])
            costs[n, old] = TALL * abs(y - was_y) + abs(x - was_x) + unlike
    origins, taken = np.full(len(now), -1), np.zeros(len(before), np.bool_)
    for limit in (3, 10, 22, MAX_TRAVEL):
        for n in range(len(now)):
            if origins[n] < 0:
                best = np.float32(limit)
                for old in range(len(before)):
                    if costs[n, old] < best and not taken[old]:
                        best, origins[n] = costs[n, old], old
                if origins[n] >= 0:
                    taken[origins[n]] = True
    return origins
