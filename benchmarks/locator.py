"""How often the sprite locator is on the player. Name games, or sets such as `benchmark`, which is the default.

It is fitted to a warm-up from each of three seeds, and judged on other play, by forks of the emulator.
"""

import sys
from statistics import fmean

import numpy as np
from common import save

from dell_builtin.encoders.sprites.calibration import fit_calibration, to_arrays
from dell_builtin.encoders.sprites.chooser import Chooser
from dell_builtin.encoders.sprites.stream import SpriteStream
from dellcli.envs.forks import ForkedPlay, is_on_player, play_forked
from dellcli.envs.installed import find_games
from dellcli.rl import DIRECTION_OF, DIRECTIONS

SEEDS = (1, 2, 3)
MEASURED = 1200  # steps
FEWEST = 10  # forks from which a game is judged
GOOD = 0.85


def share_right(warm_up: ForkedPlay, play: ForkedPlay, chooser: Chooser | None = None) -> float | None:
    forks = np.argwhere(play.steered.any((2, 3)))
    if len(forks) < FEWEST:
        return None
    calibration = fit_calibration(warm_up.screens, DIRECTIONS[DIRECTION_OF[warm_up.actions]], chooser)
    stream = SpriteStream(to_arrays(calibration))
    places = []
    for screens, reset in zip(play.screens, play.reset, strict=True):
        stream(screens, reset)
        places.append(stream.memory.player.copy())
    return round(fmean(is_on_player(play.steered[fork, run], places[play.forked[fork]][run]) for fork, run in forks), 2)


def main() -> None:
    games = {}
    for game in find_games(sys.argv[1:] or ["benchmark"]):
        play = play_forked(game, 0, 1, MEASURED)
        if play.steered.any((2, 3)).sum() >= FEWEST:
            games[game] = [share_right(play_forked(game, seed), play) for seed in SEEDS]
    shares = np.array(list(games.values()))
    good = {"good": (shares >= GOOD).sum(0).tolist(), "good_on_all": int((shares >= GOOD).all(1).sum())}
    save("locator", {"seeds": SEEDS, "judged": len(games), **good, "mean": float(shares.mean()), "games": games})


if __name__ == "__main__":
    main()
