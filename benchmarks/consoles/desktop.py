"""The default run's agent in the desktop emulator Stella, in real time. It needs stella and Xvfb."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import dellcli
from benchmarks.consoles._leads import FIRST_SEED, MOST_STEPS, compared, console_table
from benchmarks.consoles._random_play import RandomPlay
from benchmarks.scores.default_run import default_agent
from benchmarks.tables import mean_and_error, paragraphs
from dellcli.config import DriveFlags
from dellcli.driving.command import connect
from dellcli.driving.loop import Driver
from dellcli.envs.installed import find_game
from dellcli.envs.rom import rom_path
from dellcli.storage.files import Json

USES = ["sprite"]
EPISODES = 4
# In Stella's window of 640 by 480 pixels.
SCORE_BOXES = {
    "SpaceInvaders": (8, 38, 290, 72),
    "Pooyan": (250, 8, 420, 37),
    "Assault": (210, 21, 425, 49),
    "BeamRider": (232, 38, 440, 65),
    "Gopher": (230, 38, 425, 70),
}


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


def driven(game: str, player: object) -> Json:
    """The player first has ten seconds to find the game and to load its kernels, as it would once in a sitting."""
    limits = {"episodes": EPISODES, "episode_steps": MOST_STEPS, "patience": MOST_STEPS / 15}
    flags = DriveFlags(window="Stella", score_box=SCORE_BOXES[game], **limits)
    warm_up = flags.model_copy(update={"episodes": 1, "episode_steps": 150})
    with desktop_stella(game), ExitStack() as stack:
        console = connect(flags, stack)
        Driver(agent=player, flags=warm_up, console=console).run()
        driver = Driver(agent=player, flags=flags, console=console)
        driver.run()
    scores = [episode.score or 0 for episode in driver.played.episodes]
    return mean_and_error(scores) | driver.played.model_dump(include={"steps", "missed_steps", "episodes"})


def in_stella(agent: Path, game: str) -> Json:
    return {"random": driven(game, RandomPlay(game, FIRST_SEED)), "agent": driven(game, dellcli.load_agent(agent))}


def measure(folder: Path) -> Json:
    agent = default_agent()
    return {"episodes": EPISODES} | compared(agent, folder, partial(in_stella, agent))


def table(result: Json) -> str:
    plays = [row["agent"] for row in result["games"].values()]
    missed = sum(each["missed_steps"] for each in plays) / sum(each["steps"] for each in plays)
    method = f"Each score in Stella is of {result['episodes']} episodes. The agent missed {missed:.1%} of its steps."
    return paragraphs(console_table(result, "Stella"), method)
