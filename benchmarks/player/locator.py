"""How often the agent finds the player, in the benchmark's games.

It calibrates on a warm-up, and is judged on other play, by forks of the emulator.
"""

from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.tables import listed, paragraphs
from dell_builtin.encoders.sprites.calibration import fit_calibration, to_arrays
from dell_builtin.encoders.sprites.stream import SpriteStream
from dellcli.envs.forks import is_on_player, play_forked
from dellcli.envs.games import benchmark_games
from dellcli.rl import DIRECTION_OF, DIRECTIONS
from dellcli.storage import workfolder
from dellcli.storage.files import Json

USES = ["encoder:sprites", "environment:atari"]
SEED = 1
STEPS = 1200  # on which it is judged
FEWEST = 10  # forks from which a game is judged
GOOD = 0.85


def judged(game: str) -> Json:
    play = play_forked(game, 0, 1, STEPS)
    forks = np.argwhere(play.steered.any((2, 3)))
    if len(forks) < FEWEST:
        return {"right": None}
    warm_up = play_forked(game, SEED)
    stream = SpriteStream(to_arrays(fit_calibration(warm_up.screens, DIRECTIONS[DIRECTION_OF[warm_up.actions]])))
    places = []
    for screens, reset in zip(play.screens, play.reset, strict=True):
        stream(screens, reset)
        places.append(stream.memory.player.copy())
    return {
        "right": fmean(is_on_player(play.steered[fork, run], places[play.forked[fork]][run]) for fork, run in forks)
    }


def measure(folder: Path) -> Json:
    games = {game: workfolder.once(folder, game, partial(judged, game))["right"] for game in benchmark_games()}
    return {"seed": SEED, "steps": STEPS, "games": games}


def table(result: Json) -> str:
    shares = {game: share for game, share in result["games"].items() if share is not None}
    poor = [game for game, share in shares.items() if share < GOOD]
    return paragraphs(
        f"Of the {len(result['games'])} games, {len(shares)} can be judged in this way. On seed {result['seed']}, "
        f"the agent is right in at least {GOOD:.0%} of the frames in **{len(shares) - len(poor)}** of them, and in "
        f"{fmean(shares.values()):.0%} of the frames on average. It falls short in {listed(poor)}."
    )
