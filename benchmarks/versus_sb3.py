"""Scores beside Stable-Baselines3's, at equal steps and at equal time, each on one thread."""

import argparse
from functools import partial

import sb3
from common import WORK, mean_and_error, save

from dellcli.config import AgentFlags
from dellcli.envs.play import play
from dellcli.experiments.single_game import learn_single_game
from dellcli.runtime import compute
from dellcli.storage import workfolder
from dellcli.storage.files import Json
from dellcli.training.config import configure_training

GAMES = ("SpaceInvaders", "Assault", "Carnival")
EPISODES = 16
SEED = 1
MARGIN = 0.9  # DeLL's steps for equal time are estimated, so it is given a little less


def summary(steps: int, seconds: float, scores: list[float]) -> Json:
    return {"steps": steps, "seconds": seconds} | mean_and_error(scores)


def ours(game: str, steps: int, seed: int = SEED, method: str | None = None) -> Json:
    config = configure_training(
        AgentFlags(method=method, learn_steps=steps, episodes=EPISODES, threads=1, device="cpu")
    )
    lesson = learn_single_game(game, config, seed)
    return summary(steps, lesson.learn_seconds, lesson.scores)


def theirs(game: str, steps: int, seed: int = SEED) -> Json:
    with compute.torch_threads(1):
        actor, seconds = sb3.train(game, steps, seed)
        return summary(steps, seconds, play(game, actor, EPISODES, seed))


def compare(game: str, steps: int) -> Json:
    row = {"sb3": theirs(game, steps), "equal_steps": ours(game, steps)}
    row["equal_time"] = ours(game, int(MARGIN * steps * row["sb3"]["seconds"] / row["equal_steps"]["seconds"]))
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=8192)
    steps = parser.parse_args().steps
    folder = WORK / f"versus-sb3-{steps}"
    rows = {game: workfolder.once(folder, game, partial(compare, game, steps)) for game in GAMES}
    save("versus-sb3", {"episodes": EPISODES, "seed": SEED, "games": rows})


if __name__ == "__main__":
    main()
