"""The detector `layouts`, which notices that the screen has been cut to something else from where its edges lie.

A new level often changes a game's colours, and seldom moves its frame, its ground and its score.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from dellcli.envs.screen import EDGE, SIZE
from dellcli.recognition import Detector

# A screen less like its game's than this is strange. benchmarks/recognition/changes.py shows why.
ALIKE = 0.6
LASTING = 0.95  # an edge that this share of a game's screens have is one of its fixtures
FEWEST_FIXTURES = 20
INTACT = 0.6  # a screen that has kept this share of them is still that game's. It was chosen as ALIKE was
REDUNDANT = 0.9  # a layout as like a stored one as this is not stored
CAPACITY = 256
BYTES = 2 * (SIZE // 2) ** 2 // 8


class LayoutDetector(Detector):
    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self.home = Scenes()
        self.elsewhere = Scenes()  # those from which the game has come back
        self.fixtures = Fixtures()

    def admit(self, frame: np.ndarray) -> None:
        seen = layout(frame)
        if self.home.holds(seen):
            self.fixtures.add(seen)
        elif self.elsewhere.holds(seen):
            return self.elsewhere.add(seen)
        self.home.add(seen)

    def is_strange(self, frame: np.ndarray, opening: bool) -> bool:
        """An episode never opens on a later level, so then those excuse nothing."""
        seen = layout(frame)
        return not self.home.holds(seen) and (opening or not self.elsewhere.holds(seen))

    def is_intact(self, frames: Sequence[np.ndarray]) -> bool:
        return bool(np.median([self.fixtures.kept(layout(frame)) for frame in frames]) >= INTACT)

    def absorb(self, excursion: Self, is_title: bool) -> None:
        for each in excursion.home.layouts:
            (self.home if is_title else self.elsewhere).add(each)


def layout(frame: np.ndarray) -> np.ndarray:
    """uint8 (84, 84) -> a bit for each square of four pixels and each direction, set where there is an edge."""
    levels = frame.astype(np.int16)
    edges = np.zeros((2, SIZE, SIZE), bool)
    edges[0, :-1] = np.abs(np.diff(levels, axis=0)) > EDGE
    edges[1, :, :-1] = np.abs(np.diff(levels, axis=1)) > EDGE
    edges = edges[:, ::2] | edges[:, 1::2]
    return np.packbits(edges[..., ::2] | edges[..., 1::2])


class Scenes:
    """The latest distinct layouts of one game."""

    def __init__(self) -> None:
        self.layouts = np.zeros((0, BYTES), np.uint8)

    def likeness(self, seen: np.ndarray) -> float:
        """The cosine with the nearest layout, from 0 to 1."""
        sizes = _count(self.layouts) * _count(seen)
        return float((_count(self.layouts & seen) / np.sqrt(sizes.clip(min=1))).max(initial=0))

    def holds(self, seen: np.ndarray) -> bool:
        return self.likeness(seen) >= ALIKE

    def add(self, seen: np.ndarray) -> None:
        if self.likeness(seen) < REDUNDANT:
            self.layouts = np.vstack([self.layouts[1 - CAPACITY :], seen])


class Fixtures:
    """The edges that a game nearly always shows. They stay when its many sprites have been shot away."""

    def __init__(self) -> None:
        self.counts = np.zeros(8 * BYTES, np.int64)
        self.layouts = 0

    def add(self, seen: np.ndarray) -> None:
        self.counts += np.unpackbits(seen)
        self.layouts += 1

    def kept(self, seen: np.ndarray) -> float:
        """The share of them that a layout has, beyond what so many edges would hit by chance."""
        fixtures = self.counts > LASTING * self.layouts
        edges = np.unpackbits(seen)
        if fixtures.sum() < FEWEST_FIXTURES or edges.all():
            return 0.0
        return float((edges[fixtures].mean() - edges.mean()) / (1 - edges.mean()))


def _count(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits).sum(-1, np.int32)
