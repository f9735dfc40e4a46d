"""Atari-5 (Aitchison, Sweetser and Hutter, 2023): the median over 57 games, predicted from five."""

import math
from collections.abc import Collection, Mapping

from dellcli.benchmark.references import human_normalised

# As the first author lists them, in tools/plot_util.py of github.com/maitchison/PPO.
WEIGHTS = {
    "BattleZone": 0.3819751237831753,
    "DoubleDunk": 0.0679099488887574,
    "NameThisGame": 0.310804148620847,
    "Phoenix": 0.12412619402774641,
    "Qbert": 0.08048518286466755,
}


def is_atari_5(games: Collection[str], episode_steps: int | None) -> bool:
    """The regression was fitted to whole episodes."""
    return set(games) == set(WEIGHTS) and not episode_steps


def predicted_median(scores: Mapping[str, float | None], episode_steps: int | None) -> float | None:
    """From raw scores, on the scale where 1 is a human. The regression itself is on logarithms of percentages."""
    if not is_atari_5(scores, episode_steps):
        return None
    total = 0.0
    for game, score in scores.items():
        human = None if score is None else human_normalised(game, score)
        if human is None:
            return None
        total += WEIGHTS[game] * math.log10(1 + max(100 * human, 0))
    return (10**total - 1) / 100
