"""What late actions cost, in the games of a default run. docs/consoles.md explains the figures.

    late.py AGENT

AGENT is that run's, and has learned with no delay. It plays with none, and with six frames, which it must measure as it
goes. Each game is also learned anew with that delay, at the same budget.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from common import WORK, lead_kept, mean_and_error, mean_lead_kept, save

import dellcli
from dellcli.agent.saved import SavedAgent
from dellcli.config import AgentFlags
from dellcli.envs.environment import frame_limit
from dellcli.envs.installed import game_actions
from dellcli.envs.play import Actor, play, random_actor
from dellcli.experiments.single_game import learn_single_game
from dellcli.storage import workfolder
from dellcli.storage.files import Json
from dellcli.training.config import configure_training

DELAY = 6
SEED = 1
EPISODES = 16
EPISODE_STEPS = 2500
FOLDER = WORK / "late"


def lesson(game: str) -> Json:
    flags = AgentFlags(episodes=EPISODES, episode_steps=EPISODE_STEPS, delay=DELAY, threads=1)
    scores = learn_single_game(game, configure_training(flags), SEED, keep=FOLDER / game).scores
    return mean_and_error(scores) | {"lag": dellcli.load_player(FOLDER / game, game).inputs.calibration.lag}


def played(game: str, actor: Actor, delay: int, episodes: int = EPISODES) -> Json:
    """One episode after another, as a deployed agent plays them."""
    settings = {"max_frames": frame_limit(EPISODE_STEPS), "full_screen": True, "delay": delay}
    return mean_and_error([play(game, actor, 1, seed, **settings)[0] for seed in range(episodes)])


def measure(folder: str, game: str) -> Json:
    def once(name: str, work: Callable[[], Json]) -> Json:
        return workfolder.once(FOLDER, f"{game}.{name}", work)

    rows = {"learned_late": once("late", partial(lesson, game))}
    rows["learned_at_once"] = once(
        "stored", lambda: played(game, dellcli.load_agent(folder).batch, DELAY, EPISODES // 2)
    )
    at_once = once("no-delay", lambda: played(game, dellcli.load_player(folder, game), 0))
    chance = once("random", lambda: played(game, random_actor(SEED, game_actions(game)), DELAY))
    kept = {name: row | lead_kept(row, chance, at_once, chance) for name, row in rows.items()}
    return {"random": chance, "no_delay": at_once} | kept


if __name__ == "__main__":
    torch.set_num_threads(1)
    agent = sys.argv[1]
    games = {label.game: measure(agent, label.game) for label in SavedAgent.load(Path(agent)).manifest.tasks.values()}
    means = {
        name: mean_lead_kept([row[name] for row in games.values()]) for name in ("learned_late", "learned_at_once")
    }
    save("late", {"delay": DELAY, "seed": SEED, "episode_steps": EPISODE_STEPS, "games": games} | means)
