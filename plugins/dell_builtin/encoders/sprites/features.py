"""A screen's sprites as a sparse vector, mostly as seen from the player."""

from typing import NamedTuple

import numpy as np

from dell_builtin.encoders.sprites.lateness import LONGEST, UNKNOWN, floor_level, follow_pushes
from dell_builtin.encoders.sprites.locator import Locator, locate
from dell_builtin.encoders.sprites.segmentation import (
    AREA,
    BOTTOM,
    FIELDS,
    LEFT,
    LEVEL,
    MAX_PARTS,
    RIGHT,
    STILL,
    TOP,
    centre,
    copy_box,
    find_parts,
    match,
    merge,
)
from dellcli.rl import kernel

# Offsets from the player in pixels: fine nearby and coarse far off. A sprite is shared between the four nearest
# nodes, which keeps its exact place.
DOWN = np.array([-160, -112, -76, -50, -31, -17, -7, 0, 8, 20, 42, 90], np.float32)
ACROSS = np.array([-100, -58, -36, -22, -13, -7, -3, 0, 3, 7, 13, 22, 36, 58, 100], np.float32)
SOON = np.array([0, 2, 5, 12], np.float32)  # in decisions
CLASSES = 9  # of grey level
SIZE_CLASSES, DIRECTIONS = 3, 4
CHANNELS = CLASSES + SIZE_CLASSES + DIRECTIONS
MAP, FINE_MAP, PLACES = 7, 16, 24
NEAR, NEAR_HEIGHT, NEAR_WIDTH = 11, 7, 5  # cells to a side of the window on the scenery, and a cell's pixels

# Where each block of the vector starts.
SPRITES = 0  # by node and channel
CHANGES = SPRITES + len(DOWN) * len(ACROSS) * CHANNELS
SOLID = CHANGES + len(DOWN) * len(ACROSS)
CROSSINGS = SOLID + NEAR * NEAR
OVERVIEW = CROSSINGS + 2 * len(SOON) * len(ACROSS)
CHANGE_MAP = OVERVIEW + MAP * MAP * CLASSES
PLAYER = CHANGE_MAP + FINE_MAP * FINE_MAP
MISSING = PLAYER + 2 * PLACES + DIRECTIONS  # whether the player is out of sight
SHAPE = MISSING + 1  # the player's width, height and area
SIZE = SHAPE + 3


class Calibration(NamedTuple):
    """What is fitted to one game."""

    background: np.ndarray  # uint8 (H, W)
    classes: np.ndarray  # uint8 (256,): of each grey level
    locator: Locator
    moves: np.ndarray  # as in `Motion`, as is the next
    headings: np.ndarray
    version: int  # of the features. In version 1 a sprite can be of any size, and nothing looks ahead
    lag: float = UNKNOWN  # as `lateness` measures it
    anticipation: float = 0.0  # the decisions by which its lesson read the screen ahead
    has_walls: bool = False  # that stop the player


class Memory(NamedTuple):
    """What each of N environments showed last, and what is expected once the actions on their way have arrived."""

    sprites: np.ndarray  # (N, MAX_PARTS, FIELDS)
    counts: np.ndarray  # (N,)
    player: np.ndarray  # (N, 2): its row and column
    body: np.ndarray  # (N, 2): its height and width, or 0 while it is out of sight
    velocities: np.ndarray  # (N, MAX_PARTS, 2): of each sprite, in pixels a decision
    pushes: np.ndarray  # (N, LONGEST, 2): the moves that the latest actions ask for, with the last at the end
    expected: np.ndarray  # (N, 2): the player's place. With no anticipation, it is the present one
    shifts: np.ndarray  # (N, MAX_PARTS, 2): how far each sprite will have gone


def blank_memory(envs: int) -> Memory:
    return Memory(
        sprites=np.zeros((envs, MAX_PARTS, FIELDS), np.int32),
        counts=np.zeros(envs, int),
        player=np.zeros((envs, 2), np.float32),
        body=np.zeros((envs, 2), np.float32),
        velocities=np.zeros((envs, MAX_PARTS, 2), np.float32),
        pushes=np.zeros((envs, LONGEST, 2), np.float32),
        expected=np.zeros((envs, 2), np.float32),
        shifts=np.zeros((envs, MAX_PARTS, 2), np.float32),
    )


@kernel
def size_class(sprites: np.ndarray, n: int) -> int:
    thin = sprites[n, RIGHT] - sprites[n, LEFT] <= 2 or sprites[n, AREA] <= 12
    return 0 if thin else 1 if sprites[n, AREA] <= 56 else 2


@kernel
def _between(nodes: np.ndarray, value: float) -> tuple[int, float]:
    """The node before `value`, and the share that falls to the one after."""
    n = 0
    while n < len(nodes) - 2 and value > nodes[n + 1]:
        n += 1
    return n, min(max((value - nodes[n]) / (nodes[n + 1] - nodes[n]), 0.0), 1.0)


@kernel
def _spread(out: np.ndarray, at: int, stride: int, row: tuple, column: tuple, value: float) -> None:
    """Add `value` to the four nodes round a point, in a grid of len(ACROSS) columns that starts at `at`."""
    at += (row[0] * len(ACROSS) + column[0]) * stride
    for down, share in ((0, 1 - row[1]), (len(ACROSS) * stride, row[1])):
        out[at + down] += value * share * (1 - column[1])
        out[at + down + stride] += value * share * column[1]


@kernel
def _speed(pixels: float) -> float:
    return np.log1p(abs(pixels)) / 2


@kernel
def _touches(sprites: np.ndarray, n: int, player: np.ndarray, body: np.ndarray) -> bool:
    """If a sprite does, it is likely to be more of the player, in another colour."""
    is_level = sprites[n, TOP] - 1 <= player[0] + body[0] / 2 and player[0] - body[0] / 2 <= sprites[n, BOTTOM] + 1
    return is_level and sprites[n, LEFT] <= player[1] <= sprites[n, RIGHT]


@kernel
def _add_sprites(
    out: np.ndarray, game: Calibration, sprites: np.ndarray, memory: Memory, env: int, ahead: float
) -> None:
    """It also fills in the memory's `velocities` and `shifts`."""
    height, width = game.background.shape
    before = memory.sprites[env, : memory.counts[env]]
    now, player = memory.player[env], memory.expected[env]
    velocities, shifts = memory.velocities[env], memory.shifts[env]
    origins = match(sprites, before)
    for n in range(len(sprites)):
        y, x = centre(sprites, n)
        was_y, was_x = centre(before, origins[n]) if origins[n] >= 0 else (y, x)
        vy, vx = y - was_y, x - was_x
        velocities[n, 0], velocities[n, 1] = vy, vx
        shifts[n, 0] = shifts[n, 1] = 0
        if ahead:
            is_own = memory.body[env, 0] > 0 and _touches(sprites, n, now, memory.body[env])
            down, across = (player[0] - now[0], player[1] - now[1]) if is_own else (ahead * vy, ahead * vx)
            shifts[n, 0] = min(max(down, -y), height - 1 - y)
            shifts[n, 1] = min(max(across, -x), width - 1 - x)
            y, x = y + shifts[n, 0], x + shifts[n, 1]
        dy, dx = y - player[0], x - player[1]
        row, column, kind = _between(DOWN, dy), _between(ACROSS, dx), game.classes[sprites[n, LEVEL]]
        _spread(out, SPRITES + kind, CHANNELS, row, column, 1.0)
        _spread(out, SPRITES + CLASSES + size_class(sprites, n), CHANNELS, row, column, 1.0)
        out[OVERVIEW + (int(y * MAP / height) * MAP + int(x * MAP / width)) * CLASSES + kind] += 0.7
        if origins[n] >= 0:
            _spread(out, SPRITES + CLASSES + SIZE_CLASSES + (vy > 0), CHANNELS, row, column, _speed(vy))
            _spread(out, SPRITES + CLASSES + SIZE_CLASSES + 2 + (vx > 0), CHANNELS, row, column, _speed(vx))
            # When and where it will cross the player's row, and the player's column.
            for axis, (gap, closing, aside, drift) in enumerate(((dy, vy, dx, vx), (dx, vx, dy, vy))):
                if abs(closing) >= 2 and 0 <= -gap / closing <= 1.5 * SOON[-1]:
                    soon, where = _between(SOON, -gap / closing), _between(ACROSS, aside - drift * gap / closing)
                    _spread(out, CROSSINGS + axis * len(SOON) * len(ACROSS), 1, soon, where, 1.0)


@kernel
def _nearest_nodes(nodes: np.ndarray, length: int, origin: float) -> np.ndarray:
    nearest, n = np.empty(length, np.int64), 0
    for pixel in range(length):
        while n < len(nodes) - 1 and 2 * (pixel + 0.5 - origin) > nodes[n] + nodes[n + 1]:
            n += 1
        nearest[pixel] = n
    return nearest


@kernel
def _add_changes(out: np.ndarray, frame: np.ndarray, background: np.ndarray, player: np.ndarray) -> None:
    """Pixels that differ from the background, which also shows gauges, holes and what has been eaten."""
    height, width = frame.shape
    rows, columns = _nearest_nodes(DOWN, height, player[0]), _nearest_nodes(ACROSS, width, player[1])
    cells = np.arange(width) * FINE_MAP // width
    words, plain = frame.view(np.uint64), background.view(np.uint64)
    for y in range(height):
        around, overall = CHANGES + rows[y] * len(ACROSS), CHANGE_MAP + y * FINE_MAP // height * FINE_MAP
        for word in range(width // 8):
            if words[y, word] != plain[y, word]:
                for x in range(8 * word, 8 * word + 8):
                    if frame[y, x] != background[y, x]:
                        out[around + columns[x]] += 1
                        out[overall + cells[x]] += 1
    for first, last in ((CHANGES, SOLID), (CHANGE_MAP, PLAYER)):
        for n in range(first, last):
            if out[n]:
                out[n] = 0.4 * np.log1p(out[n] / 4)


@kernel
def _add_solid(out: np.ndarray, frame: np.ndarray, player: np.ndarray) -> None:
    """Walls, banks and pellets nearby: all that is not of the level on which the player stands."""
    height, width = frame.shape
    floor = floor_level(frame, player)
    top = int(player[0]) - NEAR * NEAR_HEIGHT // 2
    left = int(player[1]) - NEAR * NEAR_WIDTH // 2
    for row in range(max(top, 0), min(top + NEAR * NEAR_HEIGHT, height)):
        for cell in range(NEAR):
            solid, start = 0, left + cell * NEAR_WIDTH
            for column in range(max(start, 0), min(start + NEAR_WIDTH, width)):
                solid += frame[row, column] != floor
            out[SOLID + (row - top) // NEAR_HEIGHT * NEAR + cell] += solid
    for n in range(SOLID, CROSSINGS):
        out[n] = 0.6 * np.sqrt(out[n] / (NEAR_HEIGHT * NEAR_WIDTH))


@kernel
def _add_player(out: np.ndarray, shape: tuple, player: np.ndarray, move: np.ndarray) -> None:
    for axis in range(2):
        place = player[axis] / shape[axis] * (PLACES - 1)
        out[PLAYER + axis * PLACES + int(place)] = 2 * (1 - place % 1)
        out[PLAYER + axis * PLACES + int(place) + 1] = 2 * (place % 1)
        out[PLAYER + 2 * PLACES + 2 * axis + (move[axis] > 0)] = 2 * _speed(move[axis])


@kernel
def _moving(parts: np.ndarray) -> np.ndarray:
    """In place."""
    count = 0
    for n in range(len(parts)):
        if parts[n, STILL] < parts[n, AREA]:
            copy_box(parts[count], parts[n])
            count += 1
    return parts[:count]


@kernel
def perceive(game: Calibration, frames: np.ndarray, reset: np.ndarray, memory: Memory, ahead: float) -> np.ndarray:
    """uint8 (N, H, W) -> float32 (N, SIZE). `memory` moves on to these frames.

    The player and the sprites are placed where they will be in `ahead` decisions, when the next action arrives.
    """
    features = np.zeros((len(frames), SIZE), np.float32)
    bounded = game.version > 1
    for env in range(len(frames)):
        frame, out, player = frames[env], features[env], memory.player[env]
        if reset[env]:
            player[0], player[1] = game.locator.home[0], game.locator.home[1]
            memory.counts[env] = 0
        parts, last = find_parts(frame, game.background, game.locator.levels, bounded), player.copy()
        found = locate(game.locator, parts, last)
        if found >= 0:
            player[0], player[1] = centre(parts, found)
            height, width = parts[found, BOTTOM] - parts[found, TOP], parts[found, RIGHT] - parts[found, LEFT]
            memory.body[env, 0], memory.body[env, 1] = height, width
            out[SHAPE] = width / 4
            out[SHAPE + 1] = height / 6
            out[SHAPE + 2] = np.sqrt(parts[found, AREA]) / 3
            parts[found, STILL] = parts[found, AREA]
        else:
            memory.body[env] = 0
            out[MISSING] = 2
        sprites = merge(_moving(parts), 0, True, bounded)
        expected, move = memory.expected[env], player - (player if reset[env] else last)
        expected[0], expected[1] = player[0], player[1]
        if found >= 0:
            follow_pushes(game.background, game.has_walls, expected, move, memory.pushes[env], ahead)
        _add_sprites(out, game, sprites, memory, env, ahead)
        for n in range(CHANGES):
            out[n] = min(out[n], 0.5 + 0.5 * out[n])  # a crowd counts for less than its number
        _add_changes(out, frame, game.background, player)
        _add_solid(out, frame, player)
        _add_player(out, frame.shape, expected, move)
        memory.counts[env] = len(sprites)
        for n in range(len(sprites)):
            copy_box(memory.sprites[env, n], sprites[n])
    return features
