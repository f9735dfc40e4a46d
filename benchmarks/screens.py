"""How often a single screenshot is named right, and a new game's is called unknown, under each distortion.

Half of the games are taught, and then the other half. With the argument `tuning` they are pretraining games.
"""

import io
import sys
from collections.abc import Iterable
from statistics import fmean

import gymnasium
import numpy as np
import torch
from common import WORK, save
from PIL import Image, ImageDraw, ImageOps

from dellcli.agent.pictures.screenshots import identify_pictures, read_pictures
from dellcli.config import AgentFlags
from dellcli.envs.games import benchmark_games, pretraining_games
from dellcli.experiments.frames import support_frames
from dellcli.interfaces import Agent
from dellcli.storage.files import Json
from dellcli.training.config import configure_training
from dellcli.training.new_agent import new_agent

STEPS = (90, 240)  # of random play, at which screenshots are taken


def jpeg(picture: Image.Image, quality: int) -> Image.Image:
    picture.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def window(picture: Image.Image, frame: int = 6, shade: str = "#dddddd", ink: str = "black") -> Image.Image:
    framed = ImageOps.expand(picture, (frame, 32, frame, frame), shade)
    ImageDraw.Draw(framed).text((12, 8), "An emulator", ink, font_size=15)
    return jpeg(framed, 75)


DISTORTIONS = {
    "clean": lambda picture: picture,
    "side bars": lambda picture: ImageOps.pad(picture, (854, 480)),
    "letterbox": lambda picture: ImageOps.pad(picture, (640, 640)),
    "window": window,
    "dark window": lambda picture: window(picture, 2, "#202020", "white"),
    "title bar alone": lambda picture: window(picture, 0),
    "3% border": lambda picture: ImageOps.expand(picture, (19, 14)),
    "2% crop": lambda picture: ImageOps.crop(picture, (13, 10)),
    "scaled to 213x160": lambda picture: picture.resize((213, 160), Image.Resampling.LANCZOS),
    "JPEG 20": lambda picture: jpeg(picture, 20),
    "gamma 0.8": lambda picture: picture.point(lambda level: round(255 * (level / 255) ** 0.8)),
    "gamma 1.25": lambda picture: picture.point(lambda level: round(255 * (level / 255) ** 1.25)),
}


def screenshots(game: str) -> list[Image.Image]:
    """Single frames in colour, which lack whatever the game draws only on the others."""
    path = WORK / "screens" / f"{game}.npy"
    if not path.exists():
        env = gymnasium.make(f"ale_py:ALE/{game}-v5")
        env.reset(seed=1), env.action_space.seed(1)
        seen = [env.step(env.action_space.sample())[0] for _ in range(max(STEPS) + 1)]
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, [seen[step] for step in STEPS])
    return [Image.fromarray(screen).resize((640, 480), Image.Resampling.NEAREST) for screen in np.load(path)]


def taught(games: list[str], flags: AgentFlags) -> Agent:
    """It has each game's support set, and no policies."""
    agent, support = new_agent(configure_training(flags), 0).restore(), []
    for game in games:
        selector = agent.parts.selector(agent.options.shots, 0)
        selector.observe(agent.embed(support_frames(game, 1)))
        support.append(selector.select().half())
    agent.restore({"buffer": {"support": torch.stack(support)}})
    return agent


def measure(games: list[str], flags: AgentFlags, distortions: Iterable[str]) -> Json:
    halves, rates = (games[::2], games[1::2]), {}
    agents = [taught(half, flags) for half in halves]
    for name in distortions:
        right, nearest, unknown = [], [], []
        for half, own, other in zip(halves, agents, agents[::-1], strict=True):
            for task, game in enumerate(half):
                for picture in screenshots(game):
                    DISTORTIONS[name](picture).save(file := io.BytesIO(), "BMP")
                    identity = identify_pictures(own, seen := read_pictures(file))
                    right.append(identity.known and identity.task == task)
                    nearest.append(identity.task == task)
                    unknown.append(not identify_pictures(other, seen).known)
        rates[name] = {"named_right": fmean(right), "nearest_right": fmean(nearest), "new_unknown": fmean(unknown)}
    return {"games": len(games), "screenshots": len(games) * len(STEPS), "rates": rates}


if __name__ == "__main__":
    tuning = sys.argv[1:] == ["tuning"]
    rates = measure(pretraining_games() if tuning else benchmark_games(), AgentFlags(threads=1), DISTORTIONS)
    save("screens-tuning" if tuning else "screens", rates)
