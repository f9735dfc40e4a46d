"""A lesson of each of the paper's games that can be normalised: `dell eval games` without its other columns.

Finished lessons are kept, so repeating the command resumes it.
"""

import time
from functools import partial
from statistics import fmean

from common import WORK, save

from dellcli.benchmark.references import shipped_references
from dellcli.config import AgentFlags
from dellcli.envs.games import PAPER_GAMES
from dellcli.experiments.single_game import learn_single_game
from dellcli.storage import workfolder
from dellcli.storage.files import Json
from dellcli.training.config import configure_training

SEED = 1
EPISODES = 8


def lesson(game: str) -> Json:
    config = configure_training(AgentFlags(episodes=EPISODES, threads=1, device="cpu"))
    started = time.process_time()
    result = learn_single_game(game, config, SEED)
    score = fmean(result.scores)
    figures = {"score": score, "normalised": shipped_references()[game].normalise(score)}
    figures |= {"processor_seconds": time.process_time() - started}
    figures |= result.model_dump(include={"scores", "learn_steps", "learn_seconds", "peak_mb", "full_screen"})
    probes = [note for note in result.diagnostics if "probe" in note]
    return figures | {"curve": [each.score for each in result.curve], "probes": probes}


def main() -> None:
    games = [game for game in PAPER_GAMES if not shipped_references()[game].flaw()]
    lessons = {game: workfolder.once(WORK / "lessons", game, partial(lesson, game)) for game in games}
    save("lessons", {"episodes": EPISODES, "seed": SEED, "lessons": lessons})


if __name__ == "__main__":
    main()
