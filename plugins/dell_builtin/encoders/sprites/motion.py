"""How the player answers the stick: how surely a track follows it, and the move that each direction makes."""

from typing import NamedTuple

import numpy as np

from dellcli.rl import DIRECTIONS

BLOCK = 12  # decisions that count as one observation, since both the stick and motion persist
DELAYS = 4  # a game may take fewer decisions than this to answer
JUMP = 30  # pixels in a decision. Further is a mistake of the tracker, or a new life
MIN_EVIDENCE = 3.5  # in standard errors. With less, a move does not follow the stick
SCROLLING_EVIDENCE = 6.0  # likewise for the scenery, which a volley of bullets can pass for
SIDE_EFFECT = 0.5  # the share of the stronger axis's evidence that the other needs, for a move to be diagonal

STICK = DIRECTIONS[:, ::-1]  # down, then right, as places are given


class Motion(NamedTuple):
    """float32 (9, 2) each: down and right, for each direction of the stick."""

    moves: np.ndarray  # pixels in a decision
    headings: np.ndarray  # -1, 0 or 1. Where the stick moves nothing, it is the way that the stick points


def no_motion() -> Motion:
    return Motion(np.zeros((9, 2), np.float32), STICK.copy())


def pushes_of(moves: np.ndarray, stick: np.ndarray) -> np.ndarray:
    """The moves that some positions of the stick ask for. Both are (..., 2), down and then right."""
    return moves[(stick[..., None, :] == STICK).all(-1).argmax(-1)]


def steps_of(places: np.ndarray) -> np.ndarray:
    """(T, N, 2) places, NaN out of sight -> the moves that led to them, which are 0 where they are not known."""
    moves = np.diff(places, axis=0, prepend=places[:1])
    return np.where((np.abs(moves) < JUMP).all(2, keepdims=True), moves, 0)


def wiring_evidence(moves: np.ndarray, stick: np.ndarray) -> np.ndarray:
    """(the stick's axes, the screen's axes): by how many standard errors the moves follow the stick.

    The likeliest delay counts. Both are (T, N, 2), down and then right.
    """
    pushes = stick - stick.mean((0, 1))
    by_delay = []
    for delay in range(min(DELAYS, len(moves))):
        agreement = pushes[: len(moves) - delay, :, :, None] * np.sign(moves[delay:, :, None])
        sums = np.add.reduceat(agreement, np.arange(0, len(agreement), BLOCK)).reshape(-1, 2, 2)
        by_delay.append(sums.sum(0) / np.sqrt(np.square(sums).sum(0) + 2))
    return max(by_delay, key=np.linalg.norm)


def obedience(places: np.ndarray, stick: np.ndarray) -> float:
    """In standard errors. It grows with the share of frames in which the track is on the player."""
    return float(np.linalg.norm(wiring_evidence(steps_of(places), stick)))


def fit_motion(places: np.ndarray, drift: np.ndarray, stick: np.ndarray) -> Motion:
    """From the player's places, the usual move of all else, and the stick, (T, N, 2) each.

    Where the scenery scrolls and the player stands still, the player moves against it.
    """
    speeds = np.zeros((2, 2), np.float32)  # by the stick's axis, then the screen's
    for moves, least in ((-drift, SCROLLING_EVIDENCE), (steps_of(places), MIN_EVIDENCE)):  # the last prevails
        for axis, evidence in enumerate(wiring_evidence(moves, stick)):
            wired = np.abs(evidence) > max(least, SIDE_EFFECT * np.abs(evidence).max())
            if wired.any():
                speeds[axis] = wired * np.sign(evidence) * [_speed(moves[..., n]) for n in range(2)]
    fastest = np.abs(speeds).max(0)
    ways = np.where(speeds.any(1, keepdims=True), np.sign(speeds), np.eye(2))
    return Motion((STICK @ speeds).clip(-fastest, fastest), np.sign(STICK @ ways).astype(np.float32))


def _speed(moves: np.ndarray) -> float:
    """The median over the distance covered, so that the jitter of a player that stands and waves does not count."""
    sizes = np.abs(moves[moves != 0])
    return float(np.quantile(sizes, 0.5, weights=sizes, method="inverted_cdf")) if len(sizes) else 0.0
