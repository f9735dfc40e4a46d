"""Rewards read from lossy videos of the emulator, where the true ones are known, beside plain Tesseract."""

import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytesseract
from common import WORK, save
from PIL import Image

from dellcli.config import Box
from dellcli.dataset.video import decode
from dellcli.dataset.video.importing import import_video
from dellcli.dataset.video.request import VideoRequest
from dellcli.envs.console import FPS, Console
from dellcli.envs.installed import game_actions
from dellcli.storage.files import Json

os.environ["OMP_THREAD_LIMIT"] = "1"  # Tesseract is faster on one thread

SIZE = (360, 480)
SECONDS = 120
PLAIN_SECONDS = 20  # plain Tesseract is slow, so it reads only the start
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


def video(game: str) -> Path:
    path = WORK / "videos" / f"{game}.mp4"
    if not path.with_suffix(".npy").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        render(game, path)
    return path


def imported_rewards(path: Path, box: Box) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        import_video(VideoRequest(video=path, game=path.stem, score_box=box), Path(scratch))
        return np.load(next(Path(scratch).glob("*/*.rewards.npy")))


def measure(game: str, box: Box) -> Json:
    path = video(game)
    times, ours = np.load(path.with_suffix(".npy")), imported_rewards(path, box)
    counts = {"dell": tally(ours, times), "plain": tally(plain_tesseract(path, box, PLAIN_SECONDS), times)}
    print(game, counts, file=sys.stderr)
    return {name: {"counts": each.tolist(), "f1": f1(each)} for name, each in counts.items()}


def main() -> None:
    results = {}
    for half, boxes in BOXES.items():
        games = {game: measure(game, box) for game, box in boxes.items()}
        pooled = {name: f1(np.sum([each[name]["counts"] for each in games.values()], 0)) for name in ("dell", "plain")}
        results[half] = {"f1": pooled, "games": games}
    save("ocr", results)


if __name__ == "__main__":
    main()
