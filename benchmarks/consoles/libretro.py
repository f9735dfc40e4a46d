"""The default run's agent in libretro's Stella, which waits for the agent. Install stable-retro first."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib import metadata
from pathlib import Path

import gymnasium
import numpy as np
from ale_py import Action

import dellcli
from benchmarks.consoles._leads import FIRST_SEED, MOST_STEPS, compared, console_table
from benchmarks.consoles._random_play import RandomPlay
from benchmarks.scores.default_run import default_agent
from benchmarks.tables import mean_and_error, paragraphs
from dellcli.envs.installed import find_game
from dellcli.envs.rom import RULES, rom_path
from dellcli.storage.files import Json

USES = ["sprite"]
EPISODES = 8


def episode(env: gymnasium.Env, player: Callable[[np.ndarray], int], seed: int) -> float:
    """Steps are of four frames, with DeLL's sticky actions."""
    rng = np.random.default_rng(seed)
    picture, _ = env.reset()
    score = held = 0
    for _ in range(MOST_STEPS):
        action = player(picture)
        frames = []
        for _ in range(4):
            held = held if rng.random() < RULES["dell"].sticky_actions else action
            name = Action(held).name.replace("FIRE", "BUTTON")
            frame, reward, is_over, *_ = env.step([bool(button) and button in name for button in env.buttons])
            frames.append(frame)
            score += reward
        picture = np.maximum(*frames[2:])
        if is_over:
            break
    return float(score)


def in_libretro(agent: Path, game: str) -> Json:
    import stable_retro as retro

    with tempfile.TemporaryDirectory() as own:
        shipped = next((Path(retro.data.path()) / "stable").glob(f"{game}-Atari2600*"))
        shutil.copy(rom_path(find_game(game).rom), shutil.copytree(shipped, Path(own) / shipped.name) / "rom.a26")
        retro.data.Integrations.add_custom_path(own)
        settings = {"inttype": retro.data.Integrations.CUSTOM_ONLY, "use_restricted_actions": retro.Actions.ALL}
        with closing(retro.make(shipped.name, render_mode="rgb_array", **settings)) as env:
            players = {"agent": lambda seed: dellcli.load_agent(agent, seed=seed), "random": partial(RandomPlay, game)}
            seeds = range(FIRST_SEED, FIRST_SEED + EPISODES)
            scores = {who: [episode(env, new(seed), seed) for seed in seeds] for who, new in players.items()}
    return {who: mean_and_error(each) for who, each in scores.items()}


def measure(folder: Path) -> Json:
    settings = {"episodes": EPISODES, "stable_retro": metadata.version("stable-retro")}
    agent = default_agent()
    return settings | compared(agent, folder, partial(in_libretro, agent))


def table(result: Json) -> str:
    method = f"Each score in libretro is of {result['episodes']} episodes, in stable-retro {result['stable_retro']}."
    return paragraphs(console_table(result, "libretro"), method)
