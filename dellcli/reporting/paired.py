"""Whether one row is better than another, judged on the seeds that both ran."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from dellcli.benchmark.statistics import MOST_RUNS, Estimate, probability_of_improvement, runs_needed, t_interval
from dellcli.reporting.table import quoted, text

Scores = Mapping[int, Sequence[float]]
"""Each seed's normalised final scores, in one order of games."""


class Comparison(BaseModel):
    group: int  # counted from 1, as in the tables
    method: str
    against: str
    seeds: list[int]
    difference: Estimate | None = None  # in final_TNMR
    probability_of_improvement: float | None = None
    beyond_noise: bool = False
    seeds_needed: int | None = None
    sentence: str = ""


def compare(group: int, method: str, ours: Scores, against: str, theirs: Scores) -> Comparison:
    found = Comparison(group=group, method=method, against=against, seeds=sorted(ours.keys() & theirs.keys()))
    mine, other = (np.array([scores[seed] for seed in found.seeds]) for scores in (ours, theirs))
    if mine.size:
        found.difference = t_interval(mine - other)
        found.probability_of_improvement = probability_of_improvement(mine, other)
        found.beyond_noise = bool(found.difference.sign)
        if len(found.seeds) > 1 and not found.beyond_noise:
            found.seeds_needed = runs_needed(mine - other)
    found.sentence = _sentence(found)
    return found


def _sentence(found: Comparison) -> str:
    method, against, gap, seeds = quoted(found.method), quoted(found.against), found.difference, len(found.seeds)
    if not seeds:
        return f"{method} and {against} share no seed, so they cannot be paired."
    if gap is None:
        return f"{method} and {against} cannot be compared, because no game has a normalised score."
    lead = f"{method} scores {text(abs(gap.value))} {'more' if gap.value > 0 else 'less'} than {against}"
    lead = lead if gap.value else f"{method} scores the same as {against}"
    if seeds == 1:
        return f"{lead} on the one seed that they share, and one seed cannot tell them apart."
    if found.beyond_noise:
        return f"{lead} over {seeds} shared seeds, which is beyond noise."
    if gap.low == gap.high:
        return f"{lead} on each of {seeds} shared seeds."
    more = f"about {found.seeds_needed} seeds would" if found.seeds_needed else f"nor would {MOST_RUNS} seeds"
    more = "" if seeds >= MOST_RUNS else f"; {more}, if the gap and its spread hold"
    return f"{lead} over {seeds} shared seeds, but these runs cannot tell them apart{more}."
