"""Rewards that are read from lossy videos of the emulator, beside plain Tesseract on every frame."""

import os
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import av
import numpy as np
import pytesseract
from PIL import Image

from benchmarks.tables import listed, markdown, number
from dellcli.config import Box
from dellcli.dataset.video import decode
from dellcli.dataset.video.importing import import_video
from dellcli.dataset.video.request import VideoRequest
from dellcli.envs.console import FPS, Console
from dellcli.envs.installed import game_actions
from dellcli.storage import workfolder
from dellcli.storage.files import Json

USES = ["environment:atari"]
SIZE = (360, 480)
SECONDS = 120
PLAIN_SECONDS = 10  # plain Tesseract is slow, so it reads only the start
TOLERANCE = 2  # frames
BOXES: dict[str, dict[str, Box]] = {
    "development": {
        "Breakout": (72, 6, 190, 37),
        "SpaceInvaders": (4, 18, 156, 50),
        "Seaquest": (120, 17, 245, 43),
        "MsPacman": (120, 422, 240, 448),
        "Assault": (118, 1, 236, 26),
        "DemonAttack": (115, 12, 235, 41),
    },
    "held_out": {
        "Riverraid": (125, 375, 240, 397),
        "Phoenix": (120, 6, 238, 29),
        "Asterix": (120, 416, 238, 441),
        "BeamRider": (132, 19, 250, 43),
        "Alien": (45, 398, 165, 423),
        "Frostbite": (50, 19, 165, 43),
    },
}


def render(game: str, path: Path) -> None:
    """Random play as H.264, with the times of the true rewards in a file beside it."""
    rng, times, step = np.random.default_rng(0), [], 0
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=FPS, options={"crf": "26", "preset": "veryfast"})
        stream.width, stream.height = SIZE
        while step < SECONDS * FPS:
            with closing(Console(game, step)) as console:
                while not console.over and step < SECONDS * FPS:
                    before = console.score
                    console.step(rng.choice(game_actions(game)))
                    times += [step / FPS] * (console.score > before)
                    picture = Image.fromarray(console.screen).resize(SIZE, Image.Resampling.BILINEAR)
                    container.mux(stream.encode(av.VideoFrame.from_image(picture)))
                    step += 1
        container.mux(stream.encode())
    np.save(path.with_suffix(".npy"), times)


def tally(found: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Hits, false alarms and misses. Each true event is matched at most once."""
    true = [frame for frame in np.unique(np.ceil(times * decode.FPS - 1e-6)) if frame < len(found)]
    events, hits = np.flatnonzero(found), 0
    waiting = list(true)
    for event in events:
        if near := [frame for frame in waiting if abs(frame - event) <= TOLERANCE]:
            waiting.remove(near[0])
            hits += 1
    return np.array([hits, len(events) - hits, len(true) - hits])


def f1(counts: np.ndarray) -> float:
    return float(2 * counts[0] / max(2 * counts[0] + counts[1] + counts[2], 1))


def plain_tesseract(path: Path, box: Box, seconds: float) -> np.ndarray:
    """One call for each frame, and a reward wherever the reading exceeds the last."""
    found, last = [], None
    for picture in decode.pictures(path, 0, seconds):
        text = pytesseract.image_to_string(
            decode.cut(picture, box), config="--psm 7 -c tessedit_char_whitelist=0123456789"
        )
        score = int(text) if text.strip().isdecimal() else None
        found.append(None not in (score, last) and score > last)
        last = last if score is None else score
    return np.array(found)


def imported_rewards(path: Path, box: Box) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        import_video(VideoRequest(video=path, game=path.stem, score_box=box), Path(scratch))
        return np.load(next(Path(scratch).glob("*/*.rewards.npy")))


def of_game(game: str, box: Box, folder: Path) -> Json:
    path = folder / f"{game}.mp4"
    render(game, path)
    times = np.load(path.with_suffix(".npy"))
    found = {"dell": imported_rewards(path, box), "plain": plain_tesseract(path, box, PLAIN_SECONDS)}
    return {reader: tally(rewards, times).tolist() for reader, rewards in found.items()}


def measure(folder: Path) -> Json:
    os.environ["OMP_THREAD_LIMIT"] = "1"  # Tesseract is faster on one thread
    halves = {
        half: {game: workfolder.once(folder, game, partial(of_game, game, box, folder)) for game, box in boxes.items()}
        for half, boxes in BOXES.items()
    }
    return {"seconds": {"dell": SECONDS, "plain": PLAIN_SECONDS}, "hits_false_alarms_and_misses": halves}


def table(result: Json) -> str:
    seconds = result["seconds"]
    rows = []
    for half, games in result["hits_false_alarms_and_misses"].items():
        pooled = [f1(np.sum([game[reader] for game in games.values()], 0)) for reader in ("dell", "plain")]
        rows.append([f"{half.replace('_', ' ').capitalize()}: {listed(games)}", *map(number, pooled)])
    return markdown(["Games", f"DeLL, on {seconds['dell']} s", f"Plain Tesseract, on {seconds['plain']} s"], rows)
