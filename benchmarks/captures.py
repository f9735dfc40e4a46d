"""What the default agent keeps on `video` and `camera` screens. docs/screens.md explains the figures.

    captures.py grain                    the ripples in exact and in captured frames
    captures.py play AGENT               its policies on clean and on `video` screens
    captures.py learn GAME [GAME ...]    a lesson on clean screens, and one on `camera` screens

Episodes are few and are cut short, so that all of it takes minutes.
"""

import sys
import time
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from common import mean_and_error, save

from dellcli.agent.saved import SavedAgent
from dellcli.config import AgentFlags
from dellcli.envs.capture import draw_capture
from dellcli.envs.environment import FRAME_SKIP
from dellcli.envs.games import benchmark_games, pretraining_games
from dellcli.envs.installed import game_actions
from dellcli.envs.play import play, random_actor, watch, watch_opening
from dellcli.interfaces import Agent
from dellcli.rl.player.grain import GRAINY, ripples
from dellcli.storage.files import Json
from dellcli.training.config import configure_training
from dellcli.training.lesson import Teacher
from dellcli.training.new_agent import new_agent

EPISODES = 6
MOST_STEPS = 1000  # of an episode
FIRST_SEED = 10  # the captures of lower seeds were looked at while the restoration was written
LESSON = 40_000
GRAIN_STEPS = 200


def grain() -> Json:
    """The threshold lies between the pretraining games' exact and captured frames. The other games check it."""
    found: Json = {"threshold": GRAINY, "steps": GRAIN_STEPS}
    rng = np.random.default_rng(0)
    for name, games in (("pretraining", pretraining_games()), ("benchmark", benchmark_games())):
        found[name] = {}
        for seed, game in enumerate(games):
            frames = watch(game, GRAIN_STEPS, seed, full_screen=True)[0]
            found[name][game] = {"clean": ripples(frames, 99)}
            for screen in ("video", "camera"):
                capture = draw_capture(screen, seed)
                found[name][game][screen] = ripples(np.stack([capture(each, rng) for each in frames[::100]]), 99)
    return found


def scores(agent: Agent | None, task: int, game: str, screen: str, seeds: list[int]) -> Json:
    """An episode for each seed, through the capture that it draws. Without an agent, play is random."""
    points = []
    steps: list[int] = []
    began = time.process_time()
    for episode, seed in enumerate(seeds, FIRST_SEED):
        actor = agent.actor(task, episode) if agent else random_actor(episode, game_actions(game))
        limits = {"max_frames": MOST_STEPS * FRAME_SKIP, "full_screen": True, "advance": steps.append}
        points += play(game, actor, 1, episode, capture=draw_capture(screen, seed), **limits)
    return mean_and_error(points) | {"scores": points, "ms_a_step": 1000 * (time.process_time() - began) / len(steps)}


def with_lead(row: Json, screen: str) -> Json:
    chance = row["random"]["score"]
    return row | {"lead_kept": (row[screen]["score"] - chance) / (row["clean"]["score"] - chance)}


def stored_policies(folder: str) -> Json:
    saved = SavedAgent.load(Path(folder))
    seeds = list(range(FIRST_SEED, FIRST_SEED + EPISODES))
    rows = {}
    for task, label in saved.manifest.tasks.items():
        row = {screen: scores(saved.agent, task, label.game, screen, seeds) for screen in ("clean", "video")}
        row["random"] = scores(None, task, label.game, "clean", seeds)
        identity = saved.agent.identify(watch_opening(label.game, 0, capture=draw_capture("video", task)))
        rows[label.game] = with_lead(row, "video") | {"recognised": identity.known and identity.task == task}
        print(label.game, rows[label.game], file=sys.stderr)
    return {"games": rows, "mean_lead_kept": fmean(row["lead_kept"] for row in rows.values())}


def lessons(*games: str) -> Json:
    """Each is scored through the camera that it learned with. The policy of each also plays the other's screens."""
    rows = {}
    for seed, game in enumerate(games):
        seeds = [seed] * EPISODES
        row = {"random": scores(None, 0, game, "clean", seeds)}
        for screen, other in (("clean", "camera"), ("camera", "clean")):
            config = configure_training(AgentFlags(learn_steps=LESSON, threads=1, seed=seed, screen=screen))
            agent = new_agent(config, seed).restore()
            lesson = Teacher(config, game).teach(agent, watch_opening(game, seed, capture=config.capture), None, seed)
            row[screen] = scores(agent, 0, game, screen, seeds) | {"learn_seconds": lesson.learn_seconds}
            row[f"{screen} policy on {other}"] = scores(agent, 0, game, other, seeds)
            print(game, row, file=sys.stderr)
        rows[game] = with_lead(row, "camera")
    return {"learn_steps": LESSON, "games": rows}


if __name__ == "__main__":
    torch.set_num_threads(1)
    part, *arguments = sys.argv[1:]
    result = {"grain": grain, "play": stored_policies, "learn": lessons}[part](*arguments)
    save(f"captures-{part}", result if part == "grain" else result | {"most_steps": MOST_STEPS})
