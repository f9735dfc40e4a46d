"""Whether a policy can see: the background is in its place, and the player follows the stick."""

from collections import deque

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dell_builtin.encoders.sprites.features import Calibration, Memory
from dell_builtin.encoders.sprites.motion import DELAYS, steps_of
from dellcli.rl import DIRECTION_OF

# The thresholds were chosen on random play in the pretraining games.
LOOK_EVERY = 8  # decisions
FEWEST_LOOKS = 4
FEWEST_EDGES = 40  # in one direction, for that to be judged
IN_PLACE = 0.5  # the share of the background's edges that must be there, in their own levels, in the best of some looks
WORN = 0.9  # the share of them that must last from one look to the next, for the rest to count as worn away
# The least length of an edge in pixels, and those looks. Scenery is hidden only by a flash or a title. Short edges show
# a shift that long ones miss, but they may be of sprites that stood still, and are gone until the next wave.
SCENERY, DETAIL = (16, 16), (1, 256)

WINDOW = 512  # decisions, over which the player is judged
JUDGE_EVERY = 32
FEWEST_PUSHES = 32  # each way along one axis, so that no wall explains a player that stands
FOLLOWS = 0.12  # the least correlation of its moves with those pushes

OUT_OF_PLACE = "the game's background is not in its place, or has other colours"
NOT_FOLLOWING = "what it takes for the player does not follow the stick"


class Sight:
    """For one environment."""

    def __init__(self, calibration: Calibration) -> None:
        self._landmarks = [Landmarks(calibration.background, *kind) for kind in (SCENERY, DETAIL)]
        self._ways = np.sign(calibration.moves)
        self._decisions = 0
        self._play: deque[tuple[np.ndarray, ...]] = deque(maxlen=WINDOW)  # the place, the drift and the next push
        self._following: float | None = None  # None until it has been pushed enough

    def note(self, screen: np.ndarray, memory: Memory, action: int | None) -> None:
        """A screen of the calibration's size, what was made of it, and the action that answers it."""
        if action is not None and self._ways.any():
            self._play.append((memory.player[0].copy(), _drift(memory), self._ways[DIRECTION_OF[action]]))
        if self._decisions % LOOK_EVERY == 0:
            for landmarks in self._landmarks:
                landmarks.look(screen)
        if self._play and self._decisions % JUDGE_EVERY == 0:
            self._following = _following(*map(np.array, zip(*self._play, strict=True)))
        self._decisions += 1

    @property
    def trouble(self) -> str | None:
        if any(landmarks.are_lost for landmarks in self._landmarks):
            return OUT_OF_PLACE
        return NOT_FOLLOWING if self._following is not None and self._following < FOLLOWS else None


class Landmarks:
    """The background's edges of some length or more. Play may wear them away, as it does a wall of bricks."""

    def __init__(self, background: np.ndarray, length: int, looks: int) -> None:
        self._levels = background.ravel()
        by_axis = (_edges(background, axis, length) for axis in range(2))
        self._edges = [edges for edges in by_axis if edges.shape[1] >= FEWEST_EDGES]
        self._standing = [np.ones(edges.shape[1], bool) for edges in self._edges]
        self._shares: deque[float] = deque(maxlen=looks)
        self.are_lost = False

    def look(self, screen: np.ndarray) -> None:
        """The worse direction counts, since a picture that is shifted down keeps its upright edges."""
        same = screen.ravel() == self._levels
        found = [same[edges].all(0) for edges in self._edges]
        lasting = (now[before].mean() for now, before in zip(found, self._standing, strict=True))
        share = min(lasting, default=same.mean())
        if share >= WORN:
            self._standing = found
        self._shares.append(share)
        self.are_lost = len(self._shares) >= FEWEST_LOOKS and max(self._shares) < IN_PLACE


def _edges(background: np.ndarray, axis: int, length: int) -> np.ndarray:
    """(2, edges): the flat places of the pixels on either side of each change of level along the axis."""
    edges = np.moveaxis(np.diff(background, axis=axis) != 0, axis, 0)
    starts = sliding_window_view(edges, length, axis=1).all(2)
    long = sliding_window_view(np.pad(starts, ((0, 0), (length - 1, length - 1))), length, axis=1).any(2)
    rows, columns = np.nonzero(long.T if axis else long)
    first = rows * background.shape[1] + columns
    return np.stack([first, first + (background.shape[1], 1)[axis]])


def _drift(memory: Memory) -> np.ndarray:
    """Down and right: the way that most sprites went, if they agree."""
    ways = np.sign(memory.velocities[0, : memory.counts[0]]).sum(0)
    return np.sign(ways) * (np.abs(ways) >= max(memory.counts[0] / 2, 2))


def _following(places: np.ndarray, drifts: np.ndarray, pushes: np.ndarray) -> float | None:
    """From (T, 2) each: the correlation of the player's way with the stick's, at the clearest axis and delay.

    Where the scenery scrolls and the player stands still, the player moves against it.
    """
    is_judged = np.minimum((pushes > 0).sum(0), (pushes < 0).sum(0)) >= FEWEST_PUSHES
    if not is_judged.any():
        return None
    centred = (pushes - pushes.mean(0))[:, is_judged]
    clearest = []
    for ways in (np.sign(steps_of(places[:, None])[:, 0]), -drifts):
        sums = [(centred[:-delay] * ways[delay:, is_judged]).sum(0) for delay in range(1, DELAYS + 1)]
        scale = np.linalg.norm(centred, axis=0) * np.linalg.norm(ways[:, is_judged], axis=0).clip(min=1)
        clearest.append(max((sums / scale).ravel(), key=abs))
    return float(max(clearest))
