"""How often a single screenshot is named right, and a new game's is called unknown, under each distortion.

Half of the games are taught, and then the other half.
"""

import io
from pathlib import Path
from statistics import fmean

import gymnasium
import torch
from PIL import Image, ImageDraw, ImageOps

from benchmarks.tables import markdown, number, paragraphs
from dellcli.agent.pictures.screenshots import identify_pictures, read_pictures
from dellcli.config import AgentFlags
from dellcli.envs.games import benchmark_games
from dellcli.experiments.frames import support_frames
from dellcli.interfaces import Agent
from dellcli.storage.files import Json
from dellcli.training.config import configure_training
from dellcli.training.new_agent import new_agent

USES = ["encoder:sprites", "mapper:cec-span", "selector:herding", "environment:atari"]
STEPS = (90, 240)  # of random play, at which screenshots are taken


def jpeg(picture: Image.Image, quality: int) -> Image.Image:
    picture.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def window(picture: Image.Image, frame: int = 6, shade: str = "#dddddd", ink: str = "black") -> Image.Image:
    framed = ImageOps.expand(picture, (frame, 32, frame, frame), shade)
    ImageDraw.Draw(framed).text((12, 8), "An emulator", ink, font_size=15)
    return jpeg(framed, 75)


DISTORTIONS = {
    "Clean": lambda picture: picture,
    "Between black bars": lambda picture: ImageOps.pad(picture, (854, 480)),
    "In a light window": window,
    "In a dark window": lambda picture: window(picture, 2, "#202020", "white"),
    "Cropped by 2%": lambda picture: ImageOps.crop(picture, (13, 10)),
    "As a JPEG of quality 20": lambda picture: jpeg(picture, 20),
    "With a gamma of 0.8": lambda picture: picture.point(lambda level: round(255 * (level / 255) ** 0.8)),
}
RATES = {"named_right": "A known game named right", "new_unknown": "A new game called unknown"}


def screenshots(game: str) -> list[Image.Image]:
    """Single frames in colour, which lack whatever the game draws only on the others."""
    env = gymnasium.make(f"ale_py:ALE/{game}-v5")
    env.reset(seed=1)
    env.action_space.seed(1)
    seen = [env.step(env.action_space.sample())[0] for _ in range(max(STEPS) + 1)]
    return [Image.fromarray(seen[step]).resize((640, 480), Image.Resampling.NEAREST) for step in STEPS]


def taught(games: list[str]) -> Agent:
    """It has each game's support set, and no policies."""
    agent = new_agent(configure_training(AgentFlags(threads=1)), 0).restore()
    support = []
    for game in games:
        selector = agent.parts.selector(agent.options.shots, 0)
        selector.observe(agent.embed(support_frames(game, 1)))
        support.append(selector.select().half())
    agent.restore({"buffer": {"support": torch.stack(support)}})
    return agent


def measure(folder: Path) -> Json:
    games = benchmark_games()
    halves = games[::2], games[1::2]
    agents = [*map(taught, halves)]
    pictures = {game: screenshots(game) for game in games}
    rates = {}
    for name, distort in DISTORTIONS.items():
        right, unknown = [], []
        for half, own, other in zip(halves, agents, agents[::-1], strict=True):
            for task, game in enumerate(half):
                for picture in pictures[game]:
                    distort(picture).save(file := io.BytesIO(), "BMP")
                    identity = identify_pictures(own, seen := read_pictures(file))
                    right.append(identity.known and identity.task == task)
                    unknown.append(not identify_pictures(other, seen).known)
        rates[name] = {"named_right": fmean(right), "new_unknown": fmean(unknown)}
    return {"games": len(games), "screenshots": len(games) * len(STEPS), "rates": rates}


def table(result: Json) -> str:
    rows = [[name, *(number(rates[key]) for key in RATES)] for name, rates in result["rates"].items()]
    method = f"Each row is of {result['screenshots']} colour screenshots, from {result['games']} games."
    return paragraphs(markdown(["Screenshot", *RATES.values()], rows), method)
