"""Results for a notebook."""

from functools import cached_property

import numpy as np
import pandas as pd

from dellcli.errors import DellError, suggest
from dellcli.reporting import tidy
from dellcli.reporting.leaderboard import Leaderboard

SCORES = ("final_normalised", "human_normalised", "final_score", "MAR")


class Results:
    """Tidy tables of some runs. In each, `group`, `method` and `seed` name the run, as `dell report` does."""

    def __init__(self, board: Leaderboard) -> None:
        self._board = board

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run, with its metrics and settings. `status` tells the unfinished ones."""
        return _frame(tidy.runs(self._board), ["status", "path"])

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each game of each run."""
        return self._table(tidy.scores, ["game", *SCORES])

    @cached_property
    def visits(self) -> pd.DataFrame:
        """A row for each visit of each stream."""
        columns = ["visit", "game", "task", "points", "episodes", "score", "normalised", "turns", "first_turn"]
        return self._table(tidy.visits, columns)

    @cached_property
    def lessons(self) -> pd.DataFrame:
        """A row for each lesson, with its score and that of the same lesson from nothing."""
        scores = ["score", "score_from_nothing", "plasticity_ratio", "forward_transfer", "steps_to_match"]
        return self._table(tidy.lessons, ["session", "game", *scores])

    @cached_property
    def checkpoints(self) -> pd.DataFrame:
        """A row for each checkpoint of each lesson, and of each lesson from nothing."""
        return self._table(tidy.checkpoints, ["session", "game", "from_nothing", "steps", "score", "normalised"])

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row for each point of each learning curve."""
        return self._table(tidy.curves, ["session", "game", "from_nothing", "steps", "episodes", "score", "normalised"])

    @cached_property
    def matrix(self) -> pd.DataFrame:
        """A row for each game before learning and after each lesson, in the runs with --matrix."""
        return self._table(tidy.matrix, ["sessions_done", "learned", "game", "score", "normalised"])

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """A row for each time that a lesson logged something, and a column for each key."""
        return self._table(tidy.diagnostics, ["session", "game", "steps"])

    def _table(self, observe: tidy.Observe, columns: list[str]) -> pd.DataFrame:
        return _frame(tidy.of_board(self._board, observe), columns)

    def arrays(self, score: str = "final_normalised", group: int | None = None) -> dict[str, np.ndarray]:
        """Each method's (seeds, games) array, as rliable takes them. Games are in the order of their names.

        A stream's array has NaN where no episode ended in a game's last visit.
        """
        count = len(self._board.groups)
        if score not in SCORES:
            raise DellError(f"There is no score '{score}'.{suggest(score, SCORES)}")
        if group not in range(1, count + 1) and (group is not None or count > 1):
            raise DellError(f"Runs under different conditions are kept apart. Choose a group from 1 to {count}.")
        scores = self.scores[self.scores["group"] == (group or 1)]
        table = scores.pivot(index=["method", "seed"], columns="game", values=score).dropna(axis=1, how="all")
        if table.empty:
            raise DellError(f"No game has a {score} score. The raw ones are final_score.")
        return {method: table.loc[method].to_numpy(float) for method in scores["method"].unique()}


def _frame(records: list[dict], columns: list[str]) -> pd.DataFrame:
    """An empty one has its columns too. A value that is missing is NaN, so that columns of numbers stay so."""
    filled = [{key: np.nan if value is None else value for key, value in record.items()} for record in records]
    return pd.DataFrame(filled) if filled else pd.DataFrame(columns=["group", "method", "seed", *columns])
