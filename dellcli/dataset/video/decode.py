"""Pictures from a video file, upright and evenly spaced in time."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np

from dellcli.config import Box
from dellcli.dataset.video.request import VideoRequest
from dellcli.envs.screen import MAX_PIXELS
from dellcli.errors import DellError

FPS = 10
JITTER = 0.002  # seconds: containers round their timestamps
MISSING_END = 1.0  # seconds by which a file may fall short of its stated length
BLACK = 24
NARROWEST_BAR = 0.08  # of the picture. Narrower margins are the game's own
SAMPLES = 24
INDEXED = ("mov,mp4,m4a,3gp,3g2,mj2", "matroska,webm")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if not path.is_file():
        raise DellError(f"There is no file {path}.")
    try:
        # With no protocols allowed, a playlist cannot make FFmpeg fetch other files.
        with (
            path.open("rb") as file,
            av.open(file, "r", metadata_errors="ignore", options={"protocol_whitelist": "none"}) as container,
        ):
            streams = [
                each for each in container.streams.video if not each.disposition & av.stream.Disposition.attached_pic
            ]
            if not streams or streams[0].codec_context is None:
                raise DellError(f"{path} holds no video.")
            if streams[0].width * streams[0].height > MAX_PIXELS:
                raise DellError(f"{path} is over the limit of {MAX_PIXELS:,} pixels in a frame.")
            yield container, streams[0]
    except av.FFmpegError as error:
        raise DellError(f"{path} is not a video, or is truncated or damaged: {error.strerror}.") from None


def duration(path: Path) -> float | None:
    with _opened(path) as (container, _):
        return container.duration / av.time_base if container.duration else None


def _timed(path: Path, start: float) -> Iterator[tuple[float, Any]]:
    """Frames from a little before `start`, each with the time at which it appears; then the time of the end."""
    with _opened(path) as (container, stream):
        origin, rate = float((stream.start_time or 0) * stream.time_base), float(stream.guessed_rate or FPS)
        # Without an index a seek may land late, or fail. Such a file is read from its beginning.
        if start > 0 and container.format.name in INDEXED:
            container.seek(int((origin + start) / stream.time_base), stream=stream)
        reached = end = 0.0
        for packet in container.demux():
            if packet.pts is not None:  # sound may outlast the picture
                reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            for frame in packet.decode() if packet.stream is stream else ():
                time = end if frame.time is None else frame.time - origin
                end = time + (float(frame.duration * frame.time_base) if frame.duration else 1 / rate)
                yield time, frame
        stated = (container.duration or 0) / av.time_base
        if start < stated and max(reached, end) < stated - MISSING_END:
            raise DellError(f"{path} is truncated: it ends at {end:.1f} s of a stated {stated:.1f} s.")
        yield end, None


def _upright(frame: Any, picture: np.ndarray) -> np.ndarray:
    """The display matrix takes a stored pixel (x, y) to (ax + cy, bx + dy). It may mirror as well as turn."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    if abs(b) > abs(a):
        picture, a, d = picture.swapaxes(0, 1), c, b
    return picture[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def pictures(path: Path, start: float = 0, end: float | None = None, rate: int = FPS) -> Iterator[np.ndarray]:
    """RGB, as shown at `start` and `rate` times a second after, all at the size of the first."""
    count, shown, picture = 0, None, None
    size: dict[str, int] = {}
    for time, frame in _timed(path, start):
        while shown is not None and start + count / rate < min(time, end or time) - JITTER:
            if picture is None:
                size = size or {"width": shown.width, "height": shown.height}
                picture = _upright(shown, shown.to_ndarray(format="rgb24", **size))
            yield picture
            count += 1
        if end is not None and time >= end:
            break
        shown, picture = frame, None
    if not count:
        raise DellError(f"{path} has no frames from {start:g} s on.")


def spaced(path: Path, start: float, end: float | None, count: int) -> dict[float, np.ndarray]:
    """Up to `count` pictures from all over a span, by their time."""
    with _opened(path) as (container, _):
        length = duration(path) if container.format.name in INDEXED else None
    last, found = min(end or np.inf, length or start), dict[float, np.ndarray]()
    try:
        if length:
            for time in np.unique(np.linspace(start, last, count, endpoint=False).round(1).clip(start)).tolist():
                with closing(pictures(path, time)) as stream:  # type: ignore[type-var]
                    found[time] = next(stream)
        else:  # one pass, which keeps ever fewer of the pictures as it goes
            every = 1
            for number, picture in enumerate(pictures(path, start, end)):
                if number % every == 0:
                    found[start + number / FPS] = picture
                if len(found) > count:
                    found, every = dict(list(found.items())[::2]), 2 * every
    except DellError:  # past the picture's end, or damage that a full pass will name
        if not found:
            raise
    return found


def samples(request: VideoRequest, count: int = SAMPLES) -> dict[float, np.ndarray]:
    """A few pictures from all over the request's span, by their time. The boxes are checked against them."""
    length = duration(request.video)
    if length is not None and request.start >= length:
        raise DellError(f"{request.video} lasts {length:.1f} s, so it cannot start at {request.start:g} s.")
    found = spaced(request.video, request.start, request.end, count)
    height, width, _ = next(iter(found.values())).shape
    for name, box in (("score box", request.score_box), ("crop", request.crop)):
        if box and (box[2] > width or box[3] > height):
            raise DellError(
                f"The {name} {','.join(map(str, box))} lies outside the {width}x{height} frame of {request.video}."
            )
    return {time: picture for time, picture in found.items() if picture.shape[:2] == (height, width)}


def without_bars(seen: list[np.ndarray]) -> Box:
    """Bars come in equal pairs, which tells them from a game's black sky or floor."""
    lit = np.any([picture.max(2) > BLACK for picture in seen], axis=0)

    def margin(shown: np.ndarray) -> int:
        bar = int(min(shown.argmax(), shown[::-1].argmax()))
        return bar if bar >= NARROWEST_BAR * len(shown) else 0

    across, down = margin(lit.any(0)), margin(lit.any(1))
    return across, down, lit.shape[1] - across, lit.shape[0] - down


def cut(picture: np.ndarray, box: Box) -> np.ndarray:
    return picture[box[1] : box[3], box[0] : box[2]]
