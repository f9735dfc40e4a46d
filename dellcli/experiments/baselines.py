"""The score of holding one action. It beats published results on several games, and needs no learning."""

import logging
from statistics import fmean

from dellcli.benchmark.references import IDLE_FRAMES
from dellcli.envs.installed import cache_name, game_actions
from dellcli.envs.play import holding_actor, play
from dellcli.runtime.seeds import derive
from dellcli.storage import files, workfolder
from dellcli.storage.files import Json

log = logging.getLogger(__name__)

EPISODES = 8


def best_held_action(game: str, threads: int) -> Json:
    """Chosen on one episode of each action, scored on fresh ones, and cached."""

    def measure() -> Json:
        log.info("Finding the best held action in %s, once.", game)
        seed = derive(0, "held", game)
        best = max(game_actions(game), key=lambda action: play(game, holding_actor(action), 1, seed, 1, IDLE_FRAMES))
        scores = play(game, holding_actor(best), EPISODES, derive(seed, "fresh"), threads)
        return {"action": best, "score": fmean(scores), "episodes": EPISODES}

    return workfolder.once(files.cache_folder() / "held-actions", cache_name(game), measure)
