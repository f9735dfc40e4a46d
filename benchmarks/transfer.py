"""In which pairs of games a head start is real. The spec `transfer` was chosen from this table.

`finetune` learns the first game of a pair and then the second, on seeds that no comparison uses. The head start is the
second lesson's mean score at its checkpoints, less that of the same lesson from nothing. As for `quick`, a pair's merit
is the square of that over its variance between seeds, for a second of processor time.
"""

import copy
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean, stdev

from common import WORK, save

from dellcli.agent.saved import SavedAgent
from dellcli.benchmark.transfer import USUAL_CHECKPOINTS
from dellcli.config import AgentFlags
from dellcli.envs.play import watch_opening
from dellcli.runtime import compute, cores
from dellcli.storage import workfolder
from dellcli.storage.files import Json
from dellcli.training.config import configure_training
from dellcli.training.lesson import Teacher
from dellcli.training.new_agent import new_agent

# Games that `quick` found to learn steadily, each with variants and games of its genre.
CANDIDATES = {
    "Alien": ["Alien-m1", "MsPacman"],
    "Breakout": ["Breakout-m0d1"],
    "Assault": ["DemonAttack", "Phoenix"],
    "Seaquest": ["Seaquest-m0d1"],
}
FLAGS = AgentFlags(method="finetune", learn_steps=12_000, episodes=8, episode_steps=400, threads=1)
SEEDS = (200, 201, 202)


def curve(saved: SavedAgent, game: str, seed: int, checkpoints: int = USUAL_CHECKPOINTS) -> list[float]:
    """A lesson as under `--switch always`."""
    opening = watch_opening(game, seed)
    identity = saved.restore().identify(opening)
    teacher = Teacher(configure_training(FLAGS), game, checkpoints=checkpoints)
    lesson = teacher.give_lesson(saved, opening, identity.task if identity.known else None, seed, seed)
    return [fmean(each.scores) for each in lesson.checkpoints]


def after(first: str, seed: int) -> Json:
    def work() -> Json:
        taught = new_agent(configure_training(FLAGS), seed)
        curve(taught, first, seed, checkpoints=0)
        found = {}
        for second in CANDIDATES[first]:
            started = time.process_time()
            curves = {"from_nothing": curve(taught.untrained_copy(), second, seed)}
            curves["after_first"] = curve(copy.deepcopy(taught), second, seed)
            found[second] = curves | {"seconds": time.process_time() - started}
        return found

    with compute.torch_threads(1):
        return workfolder.once(WORK / "transfer", f"{first}.{seed}", work)


def summarise(seeds: list[Json]) -> Json:
    gains = [fmean(each["after_first"]) - fmean(each["from_nothing"]) for each in seeds]
    merit = (max(fmean(gains), 0) / stdev(gains)) ** 2 / fmean(each["seconds"] for each in seeds)
    return {"head_start": fmean(gains), "deviation": stdev(gains), "merit": merit, "seeds": seeds}


def main() -> None:
    with ProcessPoolExecutor(cores.choose_threads(None), multiprocessing.get_context("spawn")) as pool:
        jobs = {first: [pool.submit(after, first, seed) for seed in SEEDS] for first in CANDIDATES}
    pairs = {
        f"{first} to {second}": summarise([job.result()[second] for job in jobs[first]])
        for first, seconds in CANDIDATES.items()
        for second in seconds
    }
    ranked = dict(sorted(pairs.items(), key=lambda item: -item[1]["merit"]))
    save("transfer", {"flags": FLAGS.model_dump(mode="json", exclude_unset=True), "seeds": SEEDS, "pairs": ranked})


if __name__ == "__main__":
    main()
