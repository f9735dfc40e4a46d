"""The README's animation: what `dell agent play` records of each game of a run, side by side. Argument: the run."""

import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

from dellcli.benchmark.reports import read_report
from dellcli.envs.console import FPS

FIRST, FRAMES = 120, 150
SIZE = 160, 210


def clip(run: Path, game: str) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as scratch:
        video = Path(scratch) / "play.mp4"
        command = ["agent", "play", run, game, "--episodes", "1", "--video", video]
        subprocess.run([sys.executable, "-m", "dellcli", *command], check=True)
        with av.open(video) as recording:
            frames = islice(recording.decode(video=0), FIRST, FIRST + FRAMES)
            return [np.asarray(frame.to_image().resize(SIZE, Image.Resampling.BOX)) for frame in frames]


def main() -> None:
    run = Path(sys.argv[1])
    rows = [np.hstack(each) for each in zip(*(clip(run, game.name) for game in read_report(run).games), strict=True)]
    palette = Image.fromarray(np.vstack(rows[::10])).quantize(48, Image.Quantize.FASTOCTREE)
    first, *rest = (Image.fromarray(row).quantize(palette=palette, dither=Image.Dither.NONE) for row in rows)
    path = Path(__file__).parents[1] / "docs" / "play.gif"
    first.save(path, save_all=True, append_images=rest, duration=1000 / FPS, loop=0)


if __name__ == "__main__":
    main()
