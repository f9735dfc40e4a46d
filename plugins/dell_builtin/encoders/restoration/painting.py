"""Painting what a picture shows beyond its background, in flat levels.

A *mark* is a pixel that differs from the background. A *run* is a row of marks of about one shade, and a *patch* is a
group of runs that touch and are alike. Each patch gets the nearest level of a palette.
"""

from typing import NamedTuple

import numpy as np

from dellcli.rl import kernel

BLOCK = 4  # pixels to a side of the squares over which ringing is judged
ROW, LEFT, RIGHT, PARENT, AREA = range(5)  # of a run. RIGHT lies just outside it
LIGHT, COVER, STRENGTH = range(3)  # its sums. Its shade is the first over the second


class Limits(NamedTuple):
    """In grey levels, unless they are shares. They were chosen on the pretraining games."""

    crisp: float = 1.0  # how much the cubic that reads the picture overshoots
    least: float = 7.0  # the least difference that makes a mark
    noise: float = 2.0  # it grows by this many times the picture's noise,
    edge: float = 0.15  # by this share of the background's range over the next pixels,
    ringing: float = 0.12  # and by this share of the greatest contrast nearby, round which compression ripples
    sharpen: float = 0.7  # times the blur
    spill: float = 0.02  # what compression takes from a pixel for each neighbour, besides the blur
    gather: float = 0.5  # the share of a mark's shade that is measured by `_gathered`, and not by `_covered`
    halo: float = 0.35  # a mark with less than this share of a neighbour's contrast is only that neighbour's blur
    split: float = 30.0  # the step that ends a run
    join: float = 12.0  # the difference up to which large runs join
    loose: float = 30.0  # what is added to that for a single pixel
    player: float = 5.0  # the head start of the player's levels, where the player is often found
    common: float = 1.2  # that of a class over the next, whose levels were rarer
    sure: float = 40.0  # the area in pixels from which a patch's shade is surer, and head starts count for less
    hole: float = 12.0  # that of a floor's level, where something that stood on a floor may have gone
    on_floor: float = -3.0  # and elsewhere, where a mark is more likely to be a sprite
    unexplained: float = 0.2  # the most of a painted sprite's energy that one of the atlas's may leave, as a share
    stray: float = 40.0  # the difference from that sprite, from which a pixel is not of it


class Scene(NamedTuple):
    """What is known of a game's screens."""

    background: np.ndarray  # uint8 (H, W)
    terms: np.ndarray  # float32 (terms, H, W): a picture of the background is a weighted sum of these
    slack: np.ndarray  # float32 (H, W): what the background's edges add to the least difference
    palette: np.ndarray  # int64 (levels,)
    favour: np.ndarray  # float32 (levels,): the head start of each
    is_player: np.ndarray  # bool (levels,)
    is_floor: np.ndarray  # bool (256,)
    player_places: np.ndarray  # bool (H, W): where the player is often found


@kernel
def _taps(old: int, new: int, crisp: float) -> tuple[np.ndarray, np.ndarray]:
    """(new, 4) each: the old pixels round the centre of each new one, and their weights in Keys's cubic."""
    places = np.empty((new, 4), np.uint32)
    weights = np.empty((new, 4), np.float32)
    for n in range(new):
        centre = (n + 0.5) * old / new - 0.5
        for tap in range(4):
            place = int(np.floor(centre)) - 1 + tap
            far = abs(place - centre)
            places[n, tap] = min(max(place, 0), old - 1)
            inner = ((2 - crisp) * far + crisp - 3) * far * far + 1
            weights[n, tap] = inner if far <= 1 else -crisp * (far - 1) * (far - 2) ** 2
    return places, weights


@kernel
def sample(picture: np.ndarray, height: int, width: int, crisp: float) -> np.ndarray:
    """uint8 (h, w) -> float32 (height, width), read at the centre of each new pixel."""
    rows, down = _taps(picture.shape[0], height, crisp)
    columns, across = _taps(picture.shape[1], width, crisp)
    out = np.empty((height, width), np.float32)
    line = np.empty(picture.shape[1], np.float32)
    for y in range(height):
        line[:] = 0
        for tap in range(4):
            row = picture[rows[y, tap]]
            weight = down[y, tap]
            for x in range(len(row)):
                line[x] += weight * np.float32(row[x])
        for x in range(width):
            total = np.float32(0)
            for tap in range(4):
                total += across[x, tap] * line[columns[x, tap]]
            out[y, x] = total
    return out


@kernel
def residual_of(seen: np.ndarray, terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """float32 (H, W): what a picture shows beyond the weighted sum of a scene's terms."""
    residual = seen.copy()
    flat = residual.reshape(-1)
    for n in range(len(weights)):
        term = terms[n].reshape(-1)
        weight = np.float32(weights[n])
        for at in range(len(flat)):
            flat[at] -= weight * term[at]
    return residual


@kernel
def _sharpened(residual: np.ndarray, down: float, across: float) -> np.ndarray:
    """With a margin of one pixel all round, which is zero."""
    height, width = residual.shape
    out = np.zeros((height + 2, width + 2), np.float32)
    line = np.empty(width + 2, np.float32)
    vertical = np.float32(down)
    horizontal = np.float32(across)
    for y in range(height):
        above, row, below = residual[max(y - 1, 0)], residual[y], residual[min(y + 1, height - 1)]
        for x in range(width):
            line[x + 1] = row[x] + vertical * (row[x] + row[x] - above[x] - below[x])
        line[0] = line[1]
        line[width + 1] = line[width]
        target = out[y + 1]
        for x in range(width):
            target[x + 1] = line[x + 1] + horizontal * (line[x + 1] + line[x + 1] - line[x] - line[x + 2])
    return out


@kernel
def _marks(residual: np.ndarray, sharp: np.ndarray, slack: np.ndarray, least: float, limits: Limits) -> np.ndarray:
    """float32, with a margin: how many times its tolerance each mark differs by, with its sign. Other pixels are 0."""
    height, width = residual.shape
    suspects = np.empty((residual.size, 2), np.int32)
    peaks = np.zeros((height // BLOCK + 3, width // BLOCK + 3), np.float32)
    count = 0
    for y in range(height):
        for x in range(width):
            if abs(residual[y, x]) > least + slack[y, x]:
                suspects[count, 0], suspects[count, 1] = y, x
                count += 1
                peaks[y // BLOCK + 1, x // BLOCK + 1] = max(peaks[y // BLOCK + 1, x // BLOCK + 1], abs(residual[y, x]))
    marks = np.zeros(sharp.shape, np.float32)
    for n in range(count):
        y, x = suspects[n, 0], suspects[n, 1]
        sign = 1.0 if residual[y, x] > 0 else -1.0
        peak = strongest = 0.0
        for down in range(3):
            for across in range(3):
                peak = max(peak, peaks[y // BLOCK + down, x // BLOCK + across])
                strongest = max(strongest, sign * sharp[y + down, x + across])
        strength = residual[y, x] / (least + slack[y, x] + limits.ringing * peak)
        if abs(strength) > 1 and sign * sharp[y + 1, x + 1] >= limits.halo * strongest:
            marks[y + 1, x + 1] = strength
    return marks


@kernel
def _covered(
    sharp: np.ndarray, marks: np.ndarray, background: np.ndarray, shades: np.ndarray, spill: tuple, y: int, x: int
) -> tuple[float, float]:
    """The light that a mark has from the marks round it, and the share of it that they cover.

    Blur spills a thin sprite's light on to its neighbours. Dividing by the cover gives it back.
    """
    light = sharp[y + 1, x + 1]
    cover = 0.0
    for down in range(3):
        for across in range(3):
            if marks[y + down, x + across] * marks[y + 1, x + 1] > 0:
                share = (1 - 2 * spill[0] if down == 1 else spill[0]) * (1 - 2 * spill[1] if across == 1 else spill[1])
                light += share * shades[background[y + down - 1, x + across - 1]]
                cover += share
    return light, cover


@kernel
def _gathered(sharp: np.ndarray, marks: np.ndarray, y: int, x: int) -> float:
    """A mark's contrast, with its share of that of the unmarked pixels beside it. This needs no measure of the blur."""
    contrast = sharp[y + 1, x + 1]
    for row, column in ((y, x + 1), (y + 2, x + 1), (y + 1, x), (y + 1, x + 2)):
        if not marks[row, column] and 0 < row < marks.shape[0] - 1 and 0 < column < marks.shape[1] - 1:
            beside = marks[row - 1, column], marks[row + 1, column], marks[row, column - 1], marks[row, column + 1]
            contrast += sharp[row, column] / ((beside[0] != 0) + (beside[1] != 0) + (beside[2] != 0) + (beside[3] != 0))
    return contrast


@kernel
def _find_runs(
    sharp: np.ndarray, marks: np.ndarray, background: np.ndarray, shades: np.ndarray, spill: tuple, limits: Limits
) -> tuple[np.ndarray, np.ndarray]:
    runs = np.empty((background.size, 5), np.int32)
    sums = np.empty((background.size, 3), np.float32)
    n = -1
    for y in range(background.shape[0]):
        for x in range(background.shape[1]):
            mark = marks[y + 1, x + 1]
            if mark:
                light, cover = _covered(sharp, marks, background, shades, spill, y, x)
                light += limits.gather * (shades[background[y, x]] + _gathered(sharp, marks, y, x) - light)
                cover += limits.gather * (1 - cover)
                if mark * marks[y + 1, x] <= 0 or abs(light / cover - sums[n, LIGHT] / sums[n, COVER]) > limits.split:
                    n += 1
                    runs[n, ROW], runs[n, LEFT], runs[n, PARENT], runs[n, AREA] = y, x, n, 0
                    sums[n, LIGHT] = sums[n, COVER] = sums[n, STRENGTH] = 0
                runs[n, RIGHT] = x + 1
                runs[n, AREA] += 1
                sums[n, LIGHT] += light
                sums[n, COVER] += cover
                sums[n, STRENGTH] += abs(mark) - 1
    return runs[: n + 1], sums[: n + 1]


@kernel
def _root(runs: np.ndarray, n: int) -> int:
    while runs[n, PARENT] != n:
        runs[n, PARENT] = runs[runs[n, PARENT], PARENT]
        n = runs[n, PARENT]
    return n


@kernel
def _join_runs(runs: np.ndarray, sums: np.ndarray, join: float, loose: float) -> None:
    """A patch's first run becomes its root, and holds its sums. The second pass has better shades to go by."""
    for _ in range(2):
        first = 0
        for n in range(len(runs)):
            while runs[first, ROW] < runs[n, ROW] - 1:
                first += 1
            for other in range(first, n):
                if runs[other, LEFT] > runs[n, RIGHT] or runs[other, RIGHT] < runs[n, LEFT]:
                    continue
                one, two = _root(runs, other), _root(runs, n)
                apart = abs(sums[one, LIGHT] / sums[one, COVER] - sums[two, LIGHT] / sums[two, COVER])
                if one != two and apart < join + loose / np.sqrt(min(runs[one, AREA], runs[two, AREA])):
                    root, child = min(one, two), max(one, two)
                    runs[child, PARENT] = root
                    runs[root, AREA] += runs[child, AREA]
                    for field in range(3):
                        sums[root, field] += sums[child, field]


@kernel
def _nearest_level(scene: Scene, shades: np.ndarray, shade: float, run: np.ndarray, limits: Limits) -> int:
    y, x = run[ROW], run[LEFT]
    doubt = min(np.sqrt(limits.sure / run[AREA]), 1.0)
    player = limits.player * scene.player_places[y, x]
    floor = limits.on_floor if scene.is_floor[scene.background[y, x]] else limits.hole
    best = 1e9
    level = 0
    for n in range(len(scene.palette)):
        favour = scene.favour[n] + player * scene.is_player[n] + floor * scene.is_floor[scene.palette[n]]
        distance = abs(shade - shades[scene.palette[n]]) - doubt * favour
        if distance < best:
            best = distance
            level = scene.palette[n]
    return level


@kernel
def _spill(blur: float, limits: Limits) -> float:
    """The share of a pixel's light that is still on each neighbour after sharpening."""
    sharpening = limits.sharpen * blur
    kept = (1 + 2 * sharpening) * (1 - 2 * blur) - 2 * sharpening * blur
    return max((1 - kept) / 2, 0.0) + limits.spill


@kernel
def paint(
    scene: Scene, residual: np.ndarray, shades: np.ndarray, blur: tuple, noise: float, limits: Limits
) -> np.ndarray:
    """float32 (H, W) -> uint8 (H, W).

    `shades`, (256,), says how each level looks. `blur` is the share of a pixel's light that falls on each neighbour,
    down and across.
    """
    sharp = _sharpened(residual, limits.sharpen * blur[0], limits.sharpen * blur[1])
    marks = _marks(residual, sharp, scene.slack, limits.least + limits.noise * noise, limits)
    spill = _spill(blur[0], limits), _spill(blur[1], limits)
    runs, sums = _find_runs(sharp, marks, scene.background, shades, spill, limits)
    _join_runs(runs, sums, limits.join, limits.loose)
    out = scene.background.copy()
    levels = np.empty(len(runs), np.uint8)
    for n in range(len(runs)):
        root = _root(runs, n)
        if sums[root, STRENGTH] < 1:  # a speck that barely passed
            continue
        if root == n:
            shade = sums[n, LIGHT] / sums[n, COVER]
            levels[n] = _nearest_level(scene, shades, shade, runs[n], limits)
        for x in range(runs[n, LEFT], runs[n, RIGHT]):
            out[runs[n, ROW], x] = levels[root]
    return out
