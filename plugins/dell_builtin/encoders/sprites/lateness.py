"""Actions that reach the game late: measuring by how much, and where the player will be when they arrive.

Times are in decisions. The *lag* is how long the player takes to follow the stick, which includes the game's own.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from dell_builtin.encoders.sprites.motion import JUMP
from dellcli.rl import kernel

LONGEST = 5  # the lag that can be measured, and so the most actions on their way
USUAL_LAG = 0.15  # of a game that answers at once, with sticky actions
UNKNOWN = -1.0  # the lag of a calibration that has none
LATE = 1.0  # the lag from which a lesson anticipates,
AT_ONCE = 0.1  # unless this share of the answer comes at once, as it does from a player that is slow to turn
FEWEST_TURNS = 48  # changes of the stick
SURE = 8.0  # standard errors, by which the player must follow it
# The least change of lag that a stored policy allows for: on another console, and where nothing else shows one.
NOTICED, PLAIN = 0.25, 1.0
WINDOW = 2048
MEASURE_EVERY = 32

# The corners by which the player meets a wall, in pixels from its centre: ahead of it, and to each side.
WALL_AHEAD, WALL_ASIDE = (9, 6), (4, 3)
STOPPED = 0.5  # if the player moves less than this share as often towards walls as elsewhere, they stop it


class Answer(NamedTuple):
    """How the player follows the stick."""

    lag: float  # the time in which half of a move has come
    at_once: float  # the share that comes in the first decision

    @property
    def anticipation(self) -> float:
        """How far ahead a lesson reads the screen."""
        return self.lag - USUAL_LAG if self.lag >= LATE and self.at_once < AT_ONCE else 0.0


def measure_answer(places: np.ndarray, pushes: np.ndarray) -> Answer | None:
    """From (T, N, 2) places, NaN out of sight, and the moves that the actions before them ask for.

    The moves are regressed on the latest pushes. None is too little evidence.
    """
    if len(places) <= LONGEST + 1 or np.count_nonzero(np.diff(pushes, axis=0).any(2)) < FEWEST_TURNS:
        return None
    moves = np.diff(places, axis=0)[LONGEST:]
    earlier = np.stack([pushes[1 + LONGEST - back : len(pushes) - back] for back in range(LONGEST + 1)], 3)
    counts = (np.abs(moves) < JUMP) & earlier.any((0, 1, 3))
    design, moved = earlier[counts].astype(float), moves[counts]
    if len(moved) <= FEWEST_TURNS:
        return None
    inverse = np.linalg.pinv(design.T @ design)
    weights = inverse @ (design.T @ moved)
    if weights.sum() <= SURE * np.std(moved - design @ weights) * np.sqrt(inverse.sum()):
        return None
    answered = np.maximum.accumulate(np.cumsum([0, *weights]))
    half_way = float(np.interp(answered[-1] / 2, answered, np.arange(len(answered))))
    return Answer(max(half_way - 0.5, 0.0), answered[1] / answered[-1])


def walls_stop(background: np.ndarray, places: np.ndarray, pushes: np.ndarray, lag: float) -> bool:
    """Whether what looks like a wall keeps the player from moving. In many games it is a rope, or a line to cross."""
    late = max(round(lag), 0)
    starts, moves = places[late:-1].reshape(-1, 2), np.diff(places, axis=0)[late:].reshape(-1, 2)
    asked = pushes[1 : len(pushes) - late].reshape(-1, 2)
    for axis in np.flatnonzero(asked.any(0)).tolist():
        rows = np.flatnonzero((asked[:, axis] != 0) & np.isfinite(moves[:, axis]))
        ways = np.sign(asked[rows, axis]).astype(float)
        pushed = zip(starts[rows].astype(np.float32), ways, strict=True)
        at_wall = np.array([meets_wall(background, place, axis, way) for place, way in pushed], np.bool_)
        moved = ways * moves[rows, axis] > 0
        is_judged = min(at_wall.sum(), (~at_wall).sum()) >= FEWEST_TURNS
        if not (is_judged and moved[at_wall].mean() < STOPPED * moved[~at_wall].mean()):
            return False
    return True


@kernel
def floor_level(frame: np.ndarray, player: np.ndarray) -> int:
    """The level on which the player stands."""
    y, x = int(player[0]), int(player[1])
    counts = np.zeros(256, np.int32)
    for row in range(max(y - 9, 0), min(y + 7, frame.shape[0])):
        for column in range(max(x - 7, 0), min(x + 8, frame.shape[1])):
            counts[frame[row, column]] += 1
    return int(counts.argmax())


@kernel
def meets_wall(background: np.ndarray, place: np.ndarray, axis: int, way: float) -> bool:
    floor = floor_level(background, place)
    for side in (-1, 1):
        y = int(place[0] + (side * WALL_ASIDE[0] if axis else way * WALL_AHEAD[0]))
        x = int(place[1] + (way * WALL_AHEAD[1] if axis else side * WALL_ASIDE[1]))
        if 0 <= y < background.shape[0] and 0 <= x < background.shape[1] and background[y, x] != floor:
            return True
    return False


@kernel
def follow_pushes(
    background: np.ndarray, has_walls: bool, place: np.ndarray, move: np.ndarray, pushes: np.ndarray, ahead: float
) -> None:
    """Move `place` on by `ahead` decisions, under the last of the `pushes`. `move` is its latest, before and after.

    A player that has stood still under the last two pushes to arrive is stuck, and more of the same will not move it.
    In a maze, one that cannot go where it is pushed goes on as it was.
    """
    first = len(pushes) - int(np.ceil(ahead))
    if first == len(pushes):
        return
    arrived = np.sign(pushes[max(first - 1, 0)])
    is_stuck = (move == 0) & (arrived == np.sign(pushes[max(first - 2, 0)]))
    for n in range(first, len(pushes)):
        share = min(ahead - (len(pushes) - 1 - n), 1.0)
        made = np.where(is_stuck & (np.sign(pushes[n]) == arrived), np.float32(0), pushes[n])
        if has_walls:
            _stop_at_walls(background, place, made)
            if not made.any():
                made[:] = move
                _stop_at_walls(background, place, made)
        for axis in range(2):
            place[axis] = min(max(place[axis] + share * made[axis], 0), background.shape[axis] - 1)
            move[axis] += share * (made[axis] - move[axis])


@kernel
def _stop_at_walls(background: np.ndarray, place: np.ndarray, move: np.ndarray) -> None:
    for axis in range(2):
        if move[axis] and meets_wall(background, place, axis, float(np.sign(move[axis]))):
            move[axis] = 0


class LagMeter:
    """For one environment, in which a stored policy plays. It is given the lag and anticipation of the lesson."""

    def __init__(self, learned: float, usual: float) -> None:
        self._learned = learned
        self._usual = usual
        self._play: deque[np.ndarray] = deque(maxlen=WINDOW)
        self._decisions = 0
        self._lag: float | None = None

    def note(self, place: np.ndarray, push: np.ndarray) -> None:
        """The player's place, NaN out of sight, and the move that the action before it asked for."""
        self._play.append(np.stack([place, push]))
        self._decisions += 1
        if self._decisions % MEASURE_EVERY == 0:
            play = np.array(self._play)
            if answer := measure_answer(play[:, :1], play[:, 1:]):
                self._lag = answer.lag

    def anticipation(self, is_foreign: bool) -> float:
        """That of the lesson, and as much more as this console is later.

        An early calibration has no lag, so a slow game cannot be told from a late console unless the picture shows one.
        """
        usual = self._usual
        if self._lag is None or (self._learned == UNKNOWN and not is_foreign):
            return usual
        later = self._lag - (USUAL_LAG if self._learned == UNKNOWN else self._learned)
        is_noticed = abs(later) >= (NOTICED if is_foreign else PLAIN)
        return min(max(usual + later, 0.0), LONGEST) if is_noticed else usual
