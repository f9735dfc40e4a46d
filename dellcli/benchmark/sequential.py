"""Verdicts that keep their error rate when seeds are added until there is one.

As in AdaStop (Mathieu et al., 2023), each pair of methods gets a permutation test at each of a few looks, and a decided
pair needs no more seeds. Here the looks and their shares of the allowance follow from the number of methods alone. So a
verdict does not depend on where a sweep stopped, or on whether it went on later.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from dellcli.benchmark.statistics import FALSE_VERDICTS, SHUFFLES, chance_of_range, has_spread

# The share of the false verdicts that is freed at each number of seeds. The first look ends clear cases cheaply, and
# the one at 20 has the largest share because a sweep ends there by default.
SHARES = {6: 0.3, 9: 0.1, 14: 0.1, 20: 0.4, 30: 0.04, 45: 0.03, 70: 0.02, 100: 0.01}


def looks(methods: int) -> dict[int, float]:
    """The seeds of each method at every look, and its share. A look waits until a verdict is possible at it."""
    pairs = max(math.comb(methods, 2), 1)
    found = {}
    share = 0.0
    for seeds in range(min(SHARES), max(SHARES) + 1):
        share += SHARES.get(seeds, 0)
        if _least_chance(seeds) <= FALSE_VERDICTS * share / pairs:
            found[seeds] = share
            share = 0.0
    return found


def _least_chance(seeds: int) -> float:
    """The p-value of two samples that do not overlap. Random permutations add the one that moves no run."""
    splits = math.comb(2 * seeds, seeds)
    return 2 / splits + (0 if splits <= SHUFFLES else 1 / (SHUFFLES + 1))


def sequential_verdicts(samples: Sequence[np.ndarray], shuffles: int = SHUFFLES) -> set[tuple[int, int]]:
    """The places of each winner and loser. Each sample is in the order in which its seeds were added.

    The pairs share the allowance by Holm's steps, with Shaffer's gain: once any two methods differ, no more pairs can
    be equal than all but one of the methods make.
    """
    count = len(samples)
    evidence = sorted(_evidence(samples, pair, shuffles) for pair in combinations(range(count), 2))
    found: set[tuple[int, int]] = set()
    for chance, pair in evidence:
        could_be_equal = min(len(evidence) - len(found), math.comb(count - 1, 2)) if found else len(evidence)
        if chance > FALSE_VERDICTS / could_be_equal:
            break
        found.add(pair)
    return found


def _evidence(samples: Sequence[np.ndarray], pair: tuple[int, int], shuffles: int) -> tuple[float, tuple[int, int]]:
    """The pair's least p-value at any look, over that look's share, and the pair with that look's leader first."""
    found = [(1.0, pair)]
    for seeds, share in looks(len(samples)).items():
        first, second = (samples[place][:seeds] for place in pair)
        if len(first) == len(second) == seeds and has_spread(first) and has_spread(second):
            ordered = pair if first.mean() > second.mean() else (pair[1], pair[0])
            found.append((chance_of_range([first, second], shuffles) / share, ordered))
    return min(found)
