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


def over_largest(matrix: Matrix, taught: Sequence[str]) -> Matrix:
    """Each game's scores over their largest size in the first cycle. A game with only zeros is left out."""
    rows = len(_first_cycle(taught)) + 1
    largest = {game: max(map(abs, scores[:rows])) for game, scores in matrix.items()}
    return {game: [score / largest[game] for score in scores] for game, scores in matrix.items() if largest[game]}


def _first_cycle(taught: Sequence[str]) -> Sequence[str]:
    return next((taught[:n] for n, game in enumerate(taught) if game in taught[:n]), taught)


def _changes(matrix: Matrix, taught: Sequence[str]) -> Iterator[tuple[int, int, float]]:
    """For each game and lesson of the first cycle: their rows, and the lesson's change to the game."""
    cycle = _first_cycle(taught)
    for own, game in enumerate(cycle, 1):
        if scores := matrix.get(game):
            yield from ((own, row, scores[row] - scores[row - 1]) for row in range(1, len(cycle) + 1))
