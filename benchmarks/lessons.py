"""Lessons of single games, as `dell eval games` gives them, but without its other columns.

Name experiments to run them, or EXPERIMENT/COLUMN/GAME/SEED for one lesson. Finished lessons are kept, so several
processes can share the work. They are added to the results, in place of any earlier ones of the same name.
"""

import sys
import time
from functools import partial
from itertools import product
from statistics import fmean

from common import RESULTS, WORK, save

from dellcli.benchmark.references import shipped_references
from dellcli.config import AgentFlags
from dellcli.experiments.single_game import learn_single_game
from dellcli.storage import workfolder
from dellcli.storage.files import Json, read_document
from dellcli.training.config import configure_training

DEFAULT_RUN = ("Assault", "BeamRider", "Pooyan", "Gopher", "SpaceInvaders")
REST_OF_PAPER = ("AirRaid", "Carnival", "DemonAttack", "NameThisGame", "Riverraid")

# The flags of each column, the games and the seeds.
EXPERIMENTS = {
    "paper": ({"sprite": {}}, DEFAULT_RUN + REST_OF_PAPER, (1,)),
    "long": ({"sprite": {"learn_steps": 1_000_000}}, DEFAULT_RUN[:1] + DEFAULT_RUN[2:], (1,)),
}
EPISODES = 8


def lesson(flags: Json, game: str, seed: int, name: str) -> Json:
    config = configure_training(AgentFlags(**flags, episodes=EPISODES, threads=1, device="cpu"))
    started = time.process_time()
    result = learn_single_game(game, config, seed, WORK / "lessons" / "agents" / name)
    score = fmean(result.scores)
    figures = {"score": score, "normalised": shipped_references()[game].normalise(score)}
    figures |= {"processor_seconds": time.process_time() - started}
    probes = [note for note in result.diagnostics if "probe" in note]
    kept = {"scores", "learn_steps", "learn_seconds", "peak_mb", "full_screen"}
    return (
        figures | result.model_dump(include=kept) | {"curve": [each.score for each in result.curve], "probes": probes}
    )


def main() -> None:
    folder, shipped = WORK / "lessons", RESULTS / "lessons.json"
    results = read_document(shipped, "benchmark-lessons")["lessons"] if shipped.exists() else {}
    for experiment, (columns, games, seeds) in EXPERIMENTS.items():
        for column, game, seed in product(columns, games, seeds):
            key = f"{experiment}/{column}/{game}/{seed}"
            name = key.replace("/", "-")
            if {experiment, key} & set(sys.argv[1:]) or (folder / "steps" / f"{name}.json").exists():
                results[key] = workfolder.once(folder, name, partial(lesson, columns[column], game, seed, name))
    save("lessons", {"episodes": EPISODES, "lessons": results})


if __name__ == "__main__":
    main()
