"""Whether one row is better than another, in figures and in words."""

import numpy as np
from pydantic import BaseModel

from dellcli.benchmark.meanings import MEASURES
from dellcli.benchmark.statistics import (
    FEWEST_FOR_VERDICT,
    MOST_RUNS,
    Estimate,
    difference_estimate,
    has_spread,
    probability_of_improvement,
    runs_needed,
)
from dellcli.reporting.rows import Row
from dellcli.reporting.table import counted, quoted, text


class Comparison(BaseModel):
    group: int  # counted from 1, as in the tables
    method: str
    against: str
    seeds: list[int]  # the method's
    against_seeds: list[int]
    difference: Estimate | None = None  # in the group's headline
    probability_of_improvement: float | None  # None if they have no game with a score in common
    beyond_noise: bool  # by the verdicts of the whole table
    seeds_needed: int | None = None
    sentence: str = ""


def compare_rows(group: int, row: Row, against: Row, headline: str, rows: int, is_by_score: bool) -> Comparison:
    """`rows` is the size of their table, whose verdicts are already in each row's `ahead_of`."""
    ours = row.values(headline)
    theirs = against.values(headline)
    both_scored = ours.size and theirs.size
    if is_by_score:  # which run wins a game needs no maximum
        scores = [row.by_game("final_score"), against.by_game("final_score")]
    else:
        scores = [MEASURES[headline].better * values[:, None] for values in (ours, theirs)]
    found = Comparison(
        group=group,
        method=row.label,
        against=against.label,
        seeds=row.seeds,
        against_seeds=against.seeds,
        difference=difference_estimate(ours, theirs) if both_scored else None,
        probability_of_improvement=probability_of_improvement(*scores),
        beyond_noise=against.label in row.ahead_of or row.label in against.ahead_of,
    )
    if not found.beyond_noise and both_scored and has_spread(ours) and has_spread(theirs):
        found.seeds_needed = runs_needed(ours, theirs, rows)
    found.sentence = _sentence(found, ours, theirs, None if is_by_score else headline)
    return found


def _sentence(found: Comparison, ours: np.ndarray, theirs: np.ndarray, metric: str | None) -> str:
    method = quoted(found.method)
    against = quoted(found.against)
    if (gap := found.difference) is None:
        return f"{method} and {against} get no verdict, because they do not both have {metric or 'a normalised score'}."
    size = f"{text(abs(gap.value))} {'more' if gap.value > 0 else 'less'} than" if gap.value else "the same as"
    seeds = f"{counted(len(ours), 'seed')} each" if len(ours) == len(theirs) else f"{len(ours)} and {len(theirs)} seeds"
    lead = f"{method} scores {size} {against} over {seeds}"
    if metric:
        way = "higher" if MEASURES[metric].better > 0 else "lower"
        lead = f"In {MEASURES[metric].phrase}, where {way} is better, {lead}"
    if found.beyond_noise:
        return f"{lead}, which is beyond noise."
    few = min(len(ours), len(theirs)) < FEWEST_FOR_VERDICT
    too_few = f"{lead}, and a verdict takes at least {FEWEST_FOR_VERDICT}."
    if not (has_spread(ours) and has_spread(theirs)):
        return too_few if few else f"{lead}, but scores that do not vary with the seed get no verdict."
    more = f"About {found.seeds_needed} seeds would" if found.seeds_needed else f"Even {MOST_RUNS} seeds would not"
    start = too_few if few else f"{lead}, but these runs cannot tell them apart."
    return f"{start} {more} show this gap, if it and its spread hold."
