"""What the default agent keeps on captured screens. docs/screens.md explains the figures.

    captures.py grain                    the ripples in exact and in captured frames
    captures.py play AGENT               it plays clean, `video` and `window` screens
    captures.py learn GAME [GAME ...]    a lesson on clean screens, and one on `camera` screens

Episodes are few and are cut short, so that all of it takes minutes.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from common import lead_kept, mean_and_error, mean_lead_kept, save

import dellcli
from dellcli.agent.saved import SavedAgent
from dellcli.config import AgentFlags
from dellcli.envs.capture import draw_capture
from dellcli.envs.environment import FRAME_SKIP
from dellcli.envs.games import benchmark_games, pretraining_games
from dellcli.envs.installed import game_actions
from dellcli.envs.play import Actor, play, random_actor, watch, watch_opening
from dellcli.rl.player.grain import GRAINY, ripples
from dellcli.storage.files import Json
from dellcli.training.config import configure_training
from dellcli.training.lesson import Teacher
from dellcli.training.new_agent import new_agent

EPISODES = 8
MOST_STEPS = 1000  # of an episode
FIRST_SEED = 10  # the captures of lower seeds were looked at while the restoration was written
PLAYED = ("video", "window")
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


def at_random(game: str, seed: int) -> Actor:
    return random_actor(seed, game_actions(game))


def deployed(folder: str, seed: int) -> Actor:
    """It has to find and to recognise the game in each episode."""
    return dellcli.load_agent(folder, seed=seed).batch


def scores(new_actor: Callable[[int], Actor], game: str, screen: str, seeds: list[int]) -> Json:
    """An episode for each seed, through the capture that it draws."""
    points = []
    steps: list[int] = []
    began = time.process_time()
    for episode, seed in enumerate(seeds, FIRST_SEED):
        actor = new_actor(episode)
        limits = {"max_frames": MOST_STEPS * FRAME_SKIP, "full_screen": True, "advance": steps.append}
        points += play(game, actor, 1, episode, capture=draw_capture(screen, seed), **limits)
    return mean_and_error(points) | {"scores": points, "ms_a_step": 1000 * (time.process_time() - began) / sum(steps)}


def stored_policies(folder: str) -> Json:
    seeds = list(range(FIRST_SEED, FIRST_SEED + EPISODES))
    rows = {}
    for label in SavedAgent.load(Path(folder)).manifest.tasks.values():
        row = {screen: scores(partial(deployed, folder), label.game, screen, seeds) for screen in ("clean", *PLAYED)}
        row["random"] = scores(partial(at_random, label.game), label.game, "clean", seeds * 3)
        for screen in PLAYED:
            row[screen] |= lead_kept(row[screen], row["random"], row["clean"], row["random"])
        rows[label.game] = row
        print(label.game, row, file=sys.stderr)
    return {"games": rows} | {screen: mean_lead_kept([row[screen] for row in rows.values()]) for screen in PLAYED}


def lessons(*games: str) -> Json:
    """Each is scored through the camera that it learned with. The policy of each also plays the other's screens."""
    rows = {}
    for seed, game in enumerate(games):
        seeds = [seed] * EPISODES
        row = {"random": scores(partial(at_random, game), game, "clean", seeds)}
        for screen, other in (("clean", "camera"), ("camera", "clean")):
            config = configure_training(AgentFlags(learn_steps=LESSON, threads=1, seed=seed, screen=screen))
            agent = new_agent(config, seed).restore()
            lesson = Teacher(config, game).teach(agent, watch_opening(game, seed, capture=config.capture), None, seed)
            row[screen] = scores(partial(agent.actor, 0), game, screen, seeds) | {"learn_seconds": lesson.learn_seconds}
            row[f"{screen} policy on {other}"] = scores(partial(agent.actor, 0), game, other, seeds)
            print(game, row, file=sys.stderr)
        rows[game] = row | lead_kept(row["camera"], row["random"], row["clean"], row["random"])
    return {"learn_steps": LESSON, "games": rows}


if __name__ == "__main__":
    torch.set_num_threads(1)
    part, *arguments = sys.argv[1:]
    result = {"grain": grain, "play": stored_policies, "learn": lessons}[part](*arguments)
    save(f"captures-{part}", result if part == "grain" else result | {"most_steps": MOST_STEPS})
