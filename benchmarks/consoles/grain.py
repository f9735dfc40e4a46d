"""Whether a capture can be told from an exact screen by its grain, in every game."""

from pathlib import Path

import numpy as np

from benchmarks.tables import paragraphs
from dellcli.envs.capture import draw_capture
from dellcli.envs.games import benchmark_games, pretraining_games
from dellcli.envs.play import watch
from dellcli.rl.player.grain import GRAINY, ripples
from dellcli.storage.files import Json

USES = ["encoder:sprites", "environment:atari"]
STEPS = 200
SCREENS = ("video", "camera")
MOST = 99  # kinds of ripple that are counted


def kinds_of_ripple(game: str, seed: int) -> Json:
    frames = watch(game, STEPS, seed, full_screen=True)[0]
    rng = np.random.default_rng(seed)
    found = {"clean": ripples(frames, MOST)}
    for screen in SCREENS:
        capture = draw_capture(screen, seed)
        found[screen] = ripples(np.stack([capture(frame, rng) for frame in frames[::100]]), MOST)
    return found


def measure(folder: Path) -> Json:
    """The threshold was chosen on the pretraining games, and the others check it."""
    games = {game: kinds_of_ripple(game, seed) for seed, game in enumerate(pretraining_games() + benchmark_games())}
    return {"threshold": GRAINY, "steps": STEPS, "games": games}


def table(result: Json) -> str:
    games = result["games"].values()
    return paragraphs(
        f"A frame is taken for a capture if it has {result['threshold']} kinds of ripple. In {result['steps']} steps "
        f"of each of {len(games)} games, the most in any exact screen was {max(game['clean'] for game in games)}, "
        f"and the fewest in any game's captures was {min(game[screen] for game in games for screen in SCREENS)}."
    )
