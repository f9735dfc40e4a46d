"""Writing play to an MP4 or a GIF, with a caption."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dellcli.envs.console import FPS
from dellcli.errors import DellError
from dellcli.interfaces import Percept
from dellcli.storage import files

FORMATS = {".mp4": ("libx264", "yuv420p"), ".gif": ("gif", "rgb8")}
WIDTH, HEIGHT, CAPTION = 320, 420, 44
BEST, WORST = np.array([[255, 230, 40], [150, 60, 220]])
VALUE_RANGE = 0.25  # the shortfall, in average rewards, that is drawn as the worst


class VideoWriter:
    def __init__(self, container: Any, stream: Any) -> None:
        self.container, self.stream, self.font = container, stream, ImageFont.load_default(15)

    @classmethod
    @contextmanager
    def open(cls, path: Path, panels: int = 1) -> Iterator["VideoWriter"]:
        suffix = path.suffix.lower()
        if suffix not in FORMATS:
            raise DellError(f"--video takes a name that ends in .mp4 or .gif, unlike {path}.")
        with files.replacing(path) as file, av.open(file, "w", format=suffix[1:]) as container:
            stream: Any = container.add_stream(FORMATS[suffix][0], rate=FPS)
            stream.width, stream.height, stream.pix_fmt = panels * WIDTH, HEIGHT + CAPTION, FORMATS[suffix][1]
            yield cls(container, stream)
            container.mux(stream.encode())

    def add(self, panels: list[np.ndarray], *caption: str) -> None:
        page = Image.new("RGB", (self.stream.width, HEIGHT + CAPTION), (36, 36, 85))
        for n, panel in enumerate(panels):
            page.paste(Image.fromarray(panel).resize((WIDTH, HEIGHT), Image.Resampling.NEAREST), (n * WIDTH, 0))
        ImageDraw.Draw(page).text((8, HEIGHT + 3), "\n".join(caption), "white", self.font)
        self.container.mux(self.stream.encode(av.VideoFrame.from_image(page)))


def draw_percept(frame: np.ndarray, percept: Percept | None) -> np.ndarray:
    """The foreground bright, each sprite in a blue box and the player in a red ring. Without a percept, the frame."""
    if percept is None:
        return frame
    frame = np.asarray(Image.fromarray(frame).resize(percept.foreground.shape[::-1]))
    shown = np.where(percept.foreground, 100 + frame * 0.6, frame * 0.25).astype(np.uint8)
    picture = Image.fromarray(shown).convert("RGB").resize((WIDTH, HEIGHT), Image.Resampling.NEAREST)
    draw, scale = ImageDraw.Draw(picture), np.array([WIDTH, HEIGHT]) / frame.shape[::-1]
    for box in percept.sprites:
        draw.rectangle((np.tile(scale, 2) * box + [-2, -2, 1, 1]).tolist(), outline="#56b4e9")
    if percept.player:
        centre = scale * percept.player
        draw.ellipse([*(centre - 14), *(centre + 14)], outline="#ff4030", width=2)
    if percept.player and percept.headings is not None and percept.values is not None:
        _draw_values(draw, scale * percept.player, percept.headings, percept.values)
    return np.asarray(picture)


def _draw_values(draw: ImageDraw.ImageDraw, centre: np.ndarray, headings: np.ndarray, values: np.ndarray) -> None:
    """A dot for each direction: the best is large and yellow, and worse ones are smaller and more purple."""
    shortfalls = ((np.nanmax(values) - values) / VALUE_RANGE).clip(max=1)
    for direction in np.argsort(-shortfalls):  # directions can share a heading, so the best is drawn last
        if np.isfinite(shortfall := shortfalls[direction]):
            place = centre + 26 * headings[direction] / max(np.hypot(*headings[direction]), 1)
            radius = 6 if shortfall == 0 else 4 - 2 * shortfall
            colour = np.rint(BEST + (WORST - BEST) * shortfall).astype(int)
            draw.ellipse([*(place - radius), *(place + radius)], fill=tuple(colour))
