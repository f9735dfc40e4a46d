"""Which games tell methods apart soonest. The spec `quick` was chosen from this table. Name games to measure others.

The default learner learns each game alone, on seeds that no comparison uses. A game's merit is its squared gain over
random play, over the variance between lessons, for a second of processor time. So a game with twice the merit shows the
same difference in half the time.
"""

import sys
import time
from functools import partial
from statistics import fmean, stdev

from common import WORK, save

from dellcli.benchmark.references import measure_minimum
from dellcli.config import AgentFlags
from dellcli.envs.installed import find_game
from dellcli.experiments.single_game import learn_single_game
from dellcli.storage import workfolder
from dellcli.storage.files import Json
from dellcli.training.config import configure_training

# Benchmark games of each genre that give points within a few seconds. None is among those of the spec `tuning`.
CANDIDATES = (
    "Alien", "Amidar", "Assault", "Asterix", "Boxing", "Breakout", "Carnival", "ChopperCommand", "FishingDerby",
    "Freeway", "Frostbite", "KungFuMaster", "MsPacman", "Phoenix", "Seaquest", "SpaceInvaders",
)  # fmt: skip
FLAGS = AgentFlags(learn_steps=12_000, episodes=8, episode_steps=400, threads=1)
SEEDS = (200, 201, 202)


def lesson(game: str, seed: int) -> Json:
    started = time.process_time()
    scores = learn_single_game(game, configure_training(FLAGS), seed).scores
    return {"scores": scores, "seconds": time.process_time() - started}


def minimum(game: str) -> Json:
    return measure_minimum(game, 1, 12, FLAGS.episode_steps).model_dump()


def measure(game: str) -> Json:
    chance = workfolder.once(WORK / "quick", game, partial(minimum, game))
    lessons = [workfolder.once(WORK / "quick", f"{game}.{seed}", partial(lesson, game, seed)) for seed in SEEDS]
    means = [fmean(each["scores"]) for each in lessons]
    gain = fmean(means) - chance["min_reward"]
    # Three lessons can agree by luck, so the noise is at least that of their episodes.
    noise = max(stdev(means), fmean(stdev(each["scores"]) for each in lessons) / FLAGS.episodes**0.5)
    seconds = fmean(each["seconds"] for each in lessons)
    merit = (max(gain, 0) / noise) ** 2 / seconds if noise else 0
    found = {"type": find_game(game).type, "random": chance["min_reward"], "scores": means, "gain": gain}
    return found | {"noise": noise, "seconds": seconds, "merit": merit}


def main() -> None:
    games = {game: measure(game) for game in sys.argv[1:] or CANDIDATES}
    ranked = dict(sorted(games.items(), key=lambda item: -item[1]["merit"]))
    save("quick", {"flags": FLAGS.model_dump(mode="json", exclude_unset=True), "seeds": SEEDS, "games": ranked})


if __name__ == "__main__":
    main()
