"""Every part that a warm-up shows, followed from frame to frame."""

from dataclasses import dataclass

import numpy as np

from dell_builtin.encoders.sprites.segmentation import AREA, BOTTOM, LEFT, RIGHT, TOP, centres, match
from dellcli.rl import kernel

Boxes = list[list[np.ndarray]]  # the boxes of each environment's frames

BRISK = 2  # pixels in a decision. A faster move is no more obedient


@dataclass(frozen=True)
class Sightings:
    """A row for each part of each frame. Frames are numbered through one environment and then the next."""

    boxes: np.ndarray
    frame: np.ndarray
    track: np.ndarray  # shared by the sightings of one moving thing
    moves: np.ndarray  # (rows, 2)
    changed: np.ndarray  # whether it has moved or changed its shape
    stick: np.ndarray  # (T, N, 2): the directions, down and right, that led to the frames

    @property
    def centres(self) -> np.ndarray:
        return centres(self.boxes)

    @property
    def frames(self) -> int:
        return self.stick.size // 2

    def of_rows(self, values: np.ndarray) -> np.ndarray:
        """(T, N, K) -> (rows, K)."""
        return values.swapaxes(0, 1).reshape(self.frames, -1)[self.frame]

    def obedience(self) -> np.ndarray:
        """(rows, 7): agreement with the stick, under each way in which it may be wired. The plain way is first."""
        y, x = self.of_rows(self.stick - self.stick.mean((0, 1))).T
        down, right = (self.moves / BRISK).clip(-1, 1).T
        return np.stack([x * right + y * down, x * right, y * down, x * down, -x * down, y * right, -y * right], 1)

    def drift(self) -> np.ndarray:
        """(T, N, 2): the mean move of each frame's parts, where most of them go one way."""
        counts = np.bincount(self.frame, minlength=self.frames)
        drift = np.zeros((self.frames, 2))
        for axis, moves in enumerate(self.moves.T):
            agreeing = np.abs(np.bincount(self.frame, np.sign(moves), self.frames))
            scrolls = (agreeing > 1) & (2 * agreeing >= counts)
            drift[:, axis] = scrolls * np.bincount(self.frame, moves, self.frames) / agreeing.clip(min=1)
        return drift.reshape(-1, len(self.stick), 2).swapaxes(0, 1)


def follow(parts: Boxes, stick: np.ndarray) -> Sightings:
    columns = []
    count = 0
    for env, frames in enumerate(parts):
        before = frames[0][:0]
        tracks = np.zeros(0, int)
        for step, now in enumerate(frames):
            tracks, moves, changed = _link(now, before, tracks, count)
            columns.append((now, np.full(len(now), env * len(frames) + step), tracks, moves, changed))
            before = now
            count += len(now)
    boxes, frame, track, moves, changed = map(np.concatenate, zip(*columns, strict=True))
    return Sightings(boxes, frame, track, moves, changed, stick)


@kernel
def _link(now: np.ndarray, before: np.ndarray, tracks: np.ndarray, first: int) -> tuple[np.ndarray, ...]:
    """Each part's track, its move and whether it has changed. New tracks are numbered from `first`."""
    own = first + np.arange(len(now))
    moves = np.zeros((len(now), 2))
    changed = np.zeros(len(now), np.bool_)
    for n, origin in enumerate(match(now, before)):
        if origin >= 0:
            own[n] = tracks[origin]
            changed[n] = now[n, AREA] != before[origin, AREA]
            for axis, (near, far) in enumerate(((TOP, BOTTOM), (LEFT, RIGHT))):
                # Both edges must move, since a rope or a beam that only grows is not the player.
                one, other = now[n, near] - before[origin, near], now[n, far] - before[origin, far]
                moves[n, axis] = max(min(one, other), min(max(one, other), 0))
                changed[n] |= one != 0 or other != 0
    return own, moves, changed
