"""The continual-learning field's metrics, as pure functions of the score matrix.

`taught` names each lesson's game, in order. A mean over nothing is None.
"""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

Matrix = Mapping[str, Sequence[float]]
"""Each game's score before any learning, and then after each lesson."""


def backward_transfer(matrix: Matrix, taught: Sequence[str]) -> float | None:
    """Lopez-Paz and Ranzato (2017): the final score less that after the game's own last lesson."""
    last = {game: row for row, game in enumerate(taught, 1)}
    changes = [
        matrix[game][-1] - matrix[game][row] for game, row in last.items() if game in matrix and row < len(taught)
    ]
    return fmean(changes) if changes else None


def isolated_forgetting(matrix: Matrix, taught: Sequence[str]) -> float | None:
    """Powers et al. (2022): what one lesson takes from a game that was learned before it."""
    drops = [-change for own, other, change in _changes(matrix, taught) if other > own]
    return fmean(drops) if drops else None


def zero_shot_transfer(matrix: Matrix, taught: Sequence[str]) -> float | None:
    """Powers et al. (2022): what one lesson adds to a game that is learned after it."""
    gains = [change for own, other, change in _changes(matrix, taught) if other < own]
    return fmean(gains) if gains else None


def _changes(matrix: Matrix, taught: Sequence[str]) -> Iterator[tuple[int, int, float]]:
    """For each game and lesson of the first cycle: their rows, and the lesson's change to the game over its largest."""
    cycle = next((n for n, game in enumerate(taught) if game in taught[:n]), len(taught))
    for own, game in enumerate(taught[:cycle], 1):
        scores = matrix.get(game, [0])[: cycle + 1]
        if best := max(map(abs, scores)):
            yield from ((own, row, (scores[row] - scores[row - 1]) / best) for row in range(1, cycle + 1))
