"""What each direction of the stick would lead to: how near the sprites would come, and what lies that way.

Every measure is from 0 to 1, and means the same in each direction. Distances are in pixels and times in decisions.
"""

import numpy as np

from dell_builtin.encoders.sprites.features import CLASSES, SIZE_CLASSES, Calibration, Memory, size_class
from dell_builtin.encoders.sprites.lateness import floor_level
from dell_builtin.encoders.sprites.segmentation import BOTTOM, LEFT, LEVEL, RIGHT, TALL, TOP, centre
from dellcli.rl import kernel

# Of each sprite. The largest is kept for each class of grey level, and for each class of size.
TOUCHING, CLOSE, FAR, MEETS_SOON, MEETS_LATER, MEETS_IF_HELD, IN_COLUMN, NEAR_COLUMN, IN_ROW, NEAR_ROW, AHEAD = range(
    11
)
PER_SPRITE = 11
NEAREST = 32  # the sprites that are measured
TIMES = np.array([0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12], np.float32)
SOON = 4
HELD = 6  # how long a direction that is held is followed
TAP = 1.5  # and one that is not

# Of the scenery, in a square at each of three distances.
REACHES = np.array([7, 14, 28])
RADII = np.array([2, 3, 7])
WALLS = (CLASSES + SIZE_CLASSES) * PER_SPRITE
CHANGED = WALLS + len(REACHES)
VISITED = CHANGED + len(REACHES)
OFF_CENTRE, LOW, STAYS, UNSEEN = range(VISITED + len(REACHES), VISITED + len(REACHES) + 4)
MEASURES = UNSEEN + 1
ON_ITS_WAY = UNSEEN  # where a lesson has late actions, this takes the place of a measure that the features hold too

TRAIL_CELL = 4  # pixels to a side of the map of where the player has been
TRAIL_FADING = 0.993  # in a decision


def blank_trails(envs: int, shape: tuple[int, ...]) -> np.ndarray:
    return np.zeros((envs, shape[0] // TRAIL_CELL + 1, shape[1] // TRAIL_CELL + 1), np.float32)


@kernel
def _near(gap: float, reach: float) -> float:
    return 1 / (1 + (gap / reach) ** 2)


@kernel
def _within(gap: float, reach: float) -> float:
    return max(1 - gap / reach, 0.0)


@kernel
def _gap(dy: float, dx: float, half_height: float, half_width: float) -> float:
    """Between the edges of two boxes, whose centres are that far apart and whose half sizes sum to those."""
    return TALL * max(abs(dy) - half_height, 0.0) + max(abs(dx) - half_width, 0.0)


@kernel
def _measure_meeting(out: np.ndarray, offset: tuple, velocity: tuple, move: tuple, halves: tuple) -> None:
    """Move the sprite along its course, and the player for a moment or for as long as the stick is held."""
    (dy, dx), (vy, vx), (down, across), (half_height, half_width) = offset, velocity, move, halves
    gap = _gap(dy + vy - down, dx + vx - across, half_height, half_width)
    out[TOUCHING] = _near(gap, 3)
    out[CLOSE] = _within(gap, 32) ** 2
    out[FAR] = _within(gap, 160) ** 3
    out[MEETS_SOON] = out[MEETS_LATER] = out[MEETS_IF_HELD] = 0
    if gap >= TIMES[-1] * (1 + abs(vy) + abs(vx)) + HELD * (abs(down) + abs(across)):
        return
    for time in TIMES:
        # A fast bullet must not slip through the player between two of the times.
        tall = half_height + abs(vy) * (0.25 if time <= 2 else 0.5 if time <= HELD else 1.0)
        y = dy + vy * time
        x = dx + vx * time
        tapped = _gap(y - down * min(time, TAP), x - across * min(time, TAP), tall, half_width)
        if time <= SOON:
            out[MEETS_SOON] = max(out[MEETS_SOON], _near(tapped, 2.5))
        else:
            out[MEETS_LATER] = max(out[MEETS_LATER], _near(tapped, 5) * (1.2 - time / 20))
        if time <= HELD:
            held = _gap(y - down * time, x - across * time, tall, half_width)
            out[MEETS_IF_HELD] = max(out[MEETS_IF_HELD], _near(held, 3) * (1.05 - time / 10))


@kernel
def _lead(distance: float) -> float:
    """Roughly how long a shot would take."""
    return min(abs(distance) / 20, 5.0)


@kernel
def _measure_aim(out: np.ndarray, offset: tuple, velocity: tuple, move: tuple, size: tuple, half_height: float) -> None:
    """Whether the sprite would be lined up. Most players shoot upwards, so one that is below counts for half."""
    (dy, dx), (vy, vx), (down, across), (height, width) = offset, velocity, move, size
    aside = abs(dx - across + vx * _lead(dy))
    weight = 1.0 if dy < -half_height else 0.5 if dy > half_height else 0.0
    out[IN_COLUMN] = weight * _near(max(aside - width / 2, 0.0), 2.5)
    out[NEAR_COLUMN] = weight * _within(aside, 64) ** 2
    above = abs(dy - down + vy * _lead(dx))
    out[IN_ROW] = _near(max(above - height / 2, 0.0), 3)
    out[NEAR_ROW] = _within(above, 64) ** 2


@kernel
def _lies_ahead(offset: tuple, down: float, across: float) -> float:
    along = offset[0] * down + offset[1] * across
    if along <= 0:
        return 0.0
    length = np.sqrt(down * down + across * across)
    return _near((offset[1] * down - offset[0] * across) / length, 8) * _near(along / length, 40)


@kernel
def _add_sprites(out: np.ndarray, game: Calibration, memory: Memory, env: int) -> None:
    sprites = memory.sprites[env, : memory.counts[env]]
    player, body = memory.expected[env], memory.body[env]
    velocities, shifts = memory.velocities[env], memory.shifts[env]
    moves, headings = game.moves, game.headings
    distances = np.empty(len(sprites), np.float32)
    for n in range(len(sprites)):
        y, x = centre(sprites, n)
        distances[n] = TALL * abs(y + shifts[n, 0] - player[0]) + abs(x + shifts[n, 1] - player[1])
    measures = np.zeros(PER_SPRITE, np.float32)
    for n in np.argsort(distances)[:NEAREST]:
        y, x = centre(sprites, n)
        offset = y + shifts[n, 0] - player[0], x + shifts[n, 1] - player[1]
        size = sprites[n, BOTTOM] - sprites[n, TOP], sprites[n, RIGHT] - sprites[n, LEFT]
        if body[0] and 2 * abs(offset[0]) <= size[0] and 2 * abs(offset[1]) <= size[1]:
            continue  # the player's own
        halves = (size[0] + max(body[0], 4)) / 2, (size[1] + max(body[1], 4)) / 2
        velocity = velocities[n, 0], velocities[n, 1]
        groups = np.int64(game.classes[sprites[n, LEVEL]]), CLASSES + size_class(sprites, n)
        for direction in range(len(out)):
            move = moves[direction, 0], moves[direction, 1]
            _measure_meeting(measures, offset, velocity, move, halves)
            _measure_aim(measures, offset, velocity, move, size, halves[0])
            measures[AHEAD] = _lies_ahead(offset, headings[direction, 0], headings[direction, 1])
            for group in groups:
                for measure in range(PER_SPRITE):
                    at = group * PER_SPRITE + measure
                    out[direction, at] = max(out[direction, at], measures[measure])


@kernel
def _add_scenery(
    out: np.ndarray, frame: np.ndarray, background: np.ndarray, trail: np.ndarray, floor: int, square: tuple
) -> None:
    """`square` is its number, and its centre's row and column. What lies off the screen is wall."""
    n, y, x = square
    walls = changed = pixels = 0
    for row in range(max(y - RADII[n], 0), min(y + RADII[n] + 1, frame.shape[0])):
        for column in range(max(x - RADII[n], 0), min(x + RADII[n] + 1, frame.shape[1])):
            walls += frame[row, column] != floor
            changed += frame[row, column] != background[row, column]
            pixels += 1
    out[WALLS + n] = walls / pixels if pixels else 1.0
    out[CHANGED + n] = np.sqrt(changed / max(pixels, 1))
    for row in range(max(y // TRAIL_CELL - 1, 0), min(y // TRAIL_CELL + 2, trail.shape[0])):
        for column in range(max(x // TRAIL_CELL - 1, 0), min(x // TRAIL_CELL + 2, trail.shape[1])):
            out[VISITED + n] = max(out[VISITED + n], trail[row, column])


@kernel
def look_ahead(
    game: Calibration, frames: np.ndarray, reset: np.ndarray, memory: Memory, trails: np.ndarray
) -> np.ndarray:
    """float32 (N, 9, MEASURES), for frames that `perceive` has just seen. `trails` moves on to them."""
    height, width = game.background.shape
    ahead = np.zeros((len(frames), len(game.moves), MEASURES), np.float32)
    for env in range(len(frames)):
        frame, trail, player = frames[env], trails[env], memory.expected[env]
        trail *= np.float32(0 if reset[env] else TRAIL_FADING)
        trail[int(player[0]) // TRAIL_CELL, int(player[1]) // TRAIL_CELL] = 1
        _add_sprites(ahead[env], game, memory, env)
        floor = floor_level(frame, player)
        for direction, out in enumerate(ahead[env]):
            down, across = game.headings[direction, 0], game.headings[direction, 1]
            for n in range(len(REACHES) if down or across else 0):
                square = n, int(player[0] + down * REACHES[n] / TALL), int(player[1] + across * REACHES[n])
                _add_scenery(out, frame, game.background, trail, floor, square)
            out[OFF_CENTRE] = min(abs(2 * (player[1] + game.moves[direction, 1]) / width - 1), 1.0) ** 2
            out[LOW] = min(max((player[0] + game.moves[direction, 0]) / height, 0.0), 1.0)
            out[STAYS] = direction == 0
            out[UNSEEN] = memory.body[env, 0] == 0
    return ahead
