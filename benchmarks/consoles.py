"""What an agent keeps on consoles that are not DeLL's. docs/consoles.md explains the figures.

    consoles.py libretro AGENT    libretro's Stella, which waits for the agent. It needs stable-retro
    consoles.py stella AGENT      desktop Stella in real time. It needs stella and Xvfb
    consoles.py learn AGENT       a copy of the agent learns Asterix there, from the score on the screen

AGENT is that of a default run. Random play is measured in each console. Episodes are cut as in captures.py.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
from ale_py import Action
from captures import EPISODES, FIRST_SEED, MOST_STEPS, at_random, deployed, scores
from common import WORK, lead_kept, mean_and_error, mean_lead_kept, save

import dellcli
from dellcli.config import DriveFlags
from dellcli.driving.command import connect
from dellcli.driving.loop import Driver
from dellcli.envs.installed import find_game, game_actions
from dellcli.envs.rom import RULES, rom_path
from dellcli.storage import workfolder
from dellcli.storage.files import Json

# In Stella's window of 640 by 480 pixels.
SCORE_BOXES = {
    "SpaceInvaders": (8, 38, 290, 72),
    "Pooyan": (250, 8, 420, 37),
    "Assault": (210, 21, 425, 49),
    "BeamRider": (232, 38, 440, 65),
    "Gopher": (230, 38, 425, 70),
    "Asterix": (220, 403, 425, 432),
}
*GAMES, NEW_GAME = SCORE_BOXES
STELLA_EPISODES = 4
LESSON_MINUTES = 30


class RandomPlay:
    def __init__(self, game: str, seed: int) -> None:
        self._actions = game_actions(game)
        self._rng = np.random.default_rng(seed)

    def __call__(self, picture: np.ndarray) -> int:
        return int(self._rng.choice(self._actions))

    def observe(self, *outcome: object) -> None:
        pass

    def reset(self) -> None:
        pass


def once(name: str, work: Callable[[], Json]) -> Json:
    """So that a long measurement can resume, and its parts can be made by several processes."""
    return workfolder.once(WORK / "consoles", name, work)


def at_home(folder: str, game: str) -> Json:
    seeds = [0] * 2 * EPISODES
    actors = {"agent": partial(deployed, folder), "random": partial(at_random, game)}
    return {who: scores(actor, game, "clean", seeds) for who, actor in actors.items()}


def compared(folder: str, there: Callable[[str], Json]) -> Json:
    rows = {}
    for game in GAMES:
        home = once(f"home.{game}", partial(at_home, folder, game))
        away = there(game)
        rows[game] = away | {"at_home": home} | lead_kept(away["agent"], away["random"], home["agent"], home["random"])
        print(game, rows[game], file=sys.stderr)
    return {"games": rows, "most_steps": MOST_STEPS} | mean_lead_kept(list(rows.values()))


def libretro(folder: str) -> Json:
    return compared(folder, partial(in_libretro, folder))


def in_libretro(folder: str, game: str) -> Json:
    import stable_retro as retro

    with tempfile.TemporaryDirectory() as own:
        shipped = next((Path(retro.data.path()) / "stable").glob(f"{game}-Atari2600*"))
        shutil.copy(rom_path(find_game(game).rom), shutil.copytree(shipped, Path(own) / shipped.name) / "rom.a26")
        retro.data.Integrations.add_custom_path(own)
        settings = {"inttype": retro.data.Integrations.CUSTOM_ONLY, "use_restricted_actions": retro.Actions.ALL}
        with closing(retro.make(shipped.name, render_mode="rgb_array", **settings)) as env:
            players = {"agent": lambda seed: dellcli.load_agent(folder, seed=seed), "random": partial(RandomPlay, game)}
            seeds = range(FIRST_SEED, FIRST_SEED + 2 * EPISODES)
            points = {who: [libretro_episode(env, new(seed), seed) for seed in seeds] for who, new in players.items()}
    return {who: mean_and_error(each) | {"scores": each} for who, each in points.items()}


def libretro_episode(env, player: Callable[[np.ndarray], int], seed: int) -> float:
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


@contextmanager
def desktop_stella(game: str) -> Iterator[None]:
    """On a display of its own, with its default settings in a window of 640 by 480 pixels."""
    with ExitStack() as stack:
        command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "800x600x24"]
        server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(server.terminate)
        os.environ |= {"DISPLAY": f":{server.stdout.readline().strip()}", "SDL_AUDIODRIVER": "dummy"}
        settings = ["-basedir", stack.enter_context(tempfile.TemporaryDirectory()), "-video", "software"]
        command = ["stella", *settings, "-tia.zoom", "2", "-audio.enabled", "0", rom_path(find_game(game).rom)]
        stella = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(stella.terminate)
        time.sleep(5)
        yield


def in_stella(game: str, player: Callable[[], object], episodes: int) -> Json:
    """The agent first has ten seconds to find the game and to load its kernels, as it would once in a sitting."""
    limits = {"episodes": episodes, "episode_steps": MOST_STEPS, "patience": MOST_STEPS / 15}
    flags = DriveFlags(window="Stella", score_box=SCORE_BOXES[game], **limits)
    agent = player()
    with desktop_stella(game), ExitStack() as stack:
        console = connect(flags, stack)
        Driver(agent=agent, flags=flags.model_copy(update={"episodes": 1, "episode_steps": 150}), console=console).run()
        driver = Driver(agent=agent, flags=flags, console=console)
        driver.run()
    played = driver.played
    points = [episode.score or 0 for episode in played.episodes]
    return mean_and_error(points) | played.model_dump(include={"steps", "missed_steps", "episodes"})


def stella_scores(name: str, folder: str, game: str, episodes: int = STELLA_EPISODES) -> Json:
    players = {"random": partial(RandomPlay, game, FIRST_SEED), "agent": partial(dellcli.load_agent, folder)}
    return {who: once(f"{name}.{game}.{who}", partial(in_stella, game, new, episodes)) for who, new in players.items()}


def stella(folder: str) -> Json:
    return compared(folder, partial(stella_scores, "stella", folder))


def learn(folder: str) -> Json:
    copy = WORK / "consoles" / "agent"

    def lesson() -> Json:
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(folder, copy)
        with desktop_stella(NEW_GAME):
            flags = {"score_box": SCORE_BOXES[NEW_GAME], "minutes": LESSON_MINUTES, "fit": copy.with_name("fit.png")}
            return dellcli.drive(copy, window="Stella", learn=True, **flags)

    learning = {"game": NEW_GAME, "minutes": LESSON_MINUTES, "lesson": once("lesson", lesson)}
    return learning | stella_scores("learned", str(copy), NEW_GAME, 2 * STELLA_EPISODES) | {"most_steps": MOST_STEPS}


if __name__ == "__main__":
    torch.set_num_threads(1)
    part, agent_folder = sys.argv[1:]
    save(f"consoles-{part}", {"libretro": libretro, "stella": stella, "learn": learn}[part](agent_folder))
