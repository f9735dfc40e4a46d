"""Frames per second of a whole import, beside plain Tesseract on each frame of the same video."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from common import save
from ocr import BOXES, imported_rewards, plain_tesseract, video

PLAIN_SECONDS = 2


def rate(read: Callable[[], np.ndarray]) -> float:
    started = time.perf_counter()
    return len(read()) / (time.perf_counter() - started)


def main() -> None:
    games = {}
    for game, box in BOXES["held_out"].items():
        path = video(game)
        ours = rate(partial(imported_rewards, path, box))
        plain = rate(partial(plain_tesseract, path, box, PLAIN_SECONDS))
        games[game] = {"dell": ours, "plain": plain, "ratio": ours / plain}
    save("ocr-speed", {"frames_per_second": games})


if __name__ == "__main__":
    main()
