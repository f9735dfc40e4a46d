"""Writing play to an MP4 or a GIF, with a caption."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dellcli.envs.emulator import FPS
from dellcli.errors import DellError
from dellcli.storage import files

FORMATS = {".mp4": ("libx264", "yuv420p"), ".gif": ("gif", "rgb8")}
WIDTH, HEIGHT, CAPTION = 320, 420, 44


class VideoWriter:
    def __init__(self, container: Any, stream: Any) -> None:
        self.container, self.stream, self.font = container, stream, ImageFont.load_default(15)

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["VideoWriter"]:
        suffix = path.suffix.lower()
        if suffix not in FORMATS:
            raise DellError(f"--video takes a name that ends in .mp4 or .gif, unlike {path}.")
        with files.replacing(path) as file, av.open(file, "w", format=suffix[1:]) as container:
            stream: Any = container.add_stream(FORMATS[suffix][0], rate=FPS)
            stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT + CAPTION, FORMATS[suffix][1]
            yield cls(container, stream)
            container.mux(stream.encode())

    def add(self, screen: np.ndarray, *caption: str) -> None:
        page = Image.new("RGB", (WIDTH, HEIGHT + CAPTION), (36, 36, 85))
        page.paste(Image.fromarray(screen).resize((WIDTH, HEIGHT), Image.Resampling.NEAREST))
        ImageDraw.Draw(page).text((8, HEIGHT + 3), "\n".join(caption), "white", self.font)
        self.container.mux(self.stream.encode(av.VideoFrame.from_image(page)))
