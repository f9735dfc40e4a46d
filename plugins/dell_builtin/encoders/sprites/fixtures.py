"""Places where a track rests on something that is not the player."""

import numpy as np

from dell_builtin.encoders.sprites.locator import CELL
from dell_builtin.encoders.sprites.motion import JUMP

RESTING = 0.05  # the least share of frames that the track spends in such a place
WALKED = 0.25  # the greatest share of its departures from there that are no jumps


def worst_fixture(places: np.ndarray) -> np.ndarray | None:
    """The one on which a (T, N, 2) track rests most. A track leaves a fixture by jumps, where the player would walk.

    Only the worst is sure, since the jumps to it make the player's own places look like fixtures too.
    """
    distinct, counts = np.unique(places[~np.isnan(places[..., 0])].round(), axis=0, return_counts=True)
    held = last_seen(places)
    walks = (np.abs(np.diff(held, axis=0)) < JUMP).all(2)
    for n in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= RESTING * places[..., 0].size)]:
        there = is_at(held, [distinct[n]])
        leaves = there[:-1] & ~there[1:]
        if (leaves & walks).sum() <= WALKED * leaves.sum():
            return distinct[n]
    return None


def last_seen(places: np.ndarray) -> np.ndarray:
    """A (T, N, 2) track that stays where it was while the player is out of sight."""
    steps = np.arange(len(places))[:, None, None]
    return np.take_along_axis(places, np.maximum.accumulate(steps * ~np.isnan(places)), 0)


def is_at(places: np.ndarray, spots: list[np.ndarray]) -> np.ndarray:
    """(..., 2) -> bool (...): whether each lies at any of the spots."""
    return (np.abs(places[..., None, :] - spots) <= CELL).all(-1).any(-1)
