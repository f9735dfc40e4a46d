"""Peak memory: importing six minutes of video and an hour, and pretraining on a small dataset and a large one."""

import tempfile
from pathlib import Path

import av
import numpy as np
from common import measure_command, save
from ocr import BOXES, SECONDS, video

from dellcli.dataset.folder import FRAME_SHAPE, ClipEntry, array_path, editing
from dellcli.storage.files import Json

GAME = "MsPacman"
GAMES, CLIP = 11, 2500


def importing(root: Path, minutes: int) -> Json:
    """A short video, played over and over."""
    short, path = video(GAME), root / f"{minutes}-minutes.mp4"
    with av.open(path, "w") as long:
        for turn in range(minutes * 60 // SECONDS):
            with av.open(short) as source:
                stream = long.streams[0] if turn else long.add_stream_from_template(source.streams[0])
                for packet in source.demux():
                    if packet.dts is not None:
                        shift = int(turn * SECONDS / packet.time_base)
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        long.mux(packet)
    box = ",".join(map(str, BOXES["development"][GAME]))
    return measure_command(
        "dataset", "import-video", path, "--game", GAME, "--score-box", box, "--out", path.with_suffix("")
    )


def pretraining(root: Path, frames: int) -> Json:
    """The clips are sparse files of black frames, which cost as much memory to read as any."""
    with editing(root) as meta:
        for number in range(frames // CLIP):
            game = meta.entry(f"game {number % GAMES}")
            path = array_path(root, game, f"clip-{number}", "frames")
            path.parent.mkdir(exist_ok=True)
            np.lib.format.open_memmap(path, "w+", np.uint8, (CLIP, *FRAME_SHAPE))
            game.clips.append(
                ClipEntry(name=f"clip-{number}", frames=CLIP, fps=10, source="", has_rewards=False, has_actions=False)
            )
    flags = ["--steps", 100, "--preset", "smoke", "--mapper", "nearest", "--threads", 1]
    return measure_command("pretrain", "--dataset", root, *flags, "--out", f"{root}-weights")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        results = {
            "import_by_minutes": {minutes: importing(root, minutes) for minutes in (6, 60)},
            "pretrain_by_frames": {
                frames: pretraining(root / f"set-{frames}", frames) for frames in (110_000, 1_100_000)
            },
        }
    for pair in results.values():
        small, large = pair.values()
        pair["memory_ratio"] = large["peak_mb"] / small["peak_mb"]
    save("memory", results)


if __name__ == "__main__":
    main()
