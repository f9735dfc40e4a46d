"""Adding one video to a dataset."""

import hashlib
import logging
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from dellcli.config import Box
from dellcli.dataset.folder import (
    FRAME_SHAPE,
    ClipEntry,
    GameEntry,
    Meta,
    array_path,
    delete_clip,
    editing,
    new_entry,
    write_array,
)
from dellcli.dataset.video import decode
from dellcli.dataset.video.glyphs import TWO_NUMBERS, holds_two_numbers
from dellcli.dataset.video.request import VideoRequest
from dellcli.dataset.video.scores import ScoreReader, rewards
from dellcli.dataset.video.tesseract import require_tesseract
from dellcli.envs.screen import to_frame
from dellcli.errors import DellError
from dellcli.runtime.progress import progress_bar
from dellcli.storage import files
from dellcli.storage.files import Json

log = logging.getLogger(__name__)

CLIP_FRAMES = 3000  # a long video is stored in stretches, so memory does not grow with it
SELDOM_READ = 0.4
OFTEN_UNREAD = 0.1
READER = 2  # raised when the same video gives other scores, so that importing it again reads it again


def import_video(request: VideoRequest, root: Path) -> Json:
    """Importing the same stretch again with other settings replaces it. Clips exist only once all is done."""
    game, seen = new_entry(request.game), decode.samples(request)
    if request.score_box:
        require_tesseract()
        if holds_two_numbers([decode.cut(picture, request.score_box) for picture in seen.values()]):
            raise DellError(f"{request.video}: {TWO_NUMBERS}")
    crop = request.crop or decode.without_bars(list(seen.values()))
    with request.video.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    settings = (checksum, game.folder, request.score_box, crop, request.start, request.end, READER)
    name = f"video-{hashlib.sha256(repr(settings).encode()).hexdigest()[:12]}"
    with editing(root) as meta:
        game = meta.find(request.game) or game
        _replaced(meta, checksum, request)  # a refusal comes before the long work
    record = root / game.folder / f"{name}.json"
    # The lock keeps two imports of one video from clearing away each other's files.
    with files.locked(files.cache_folder() / "imports" / checksum, wait=True):
        with editing(root) as meta:
            known = any(clip.name == f"{name}-0" for entry in meta.games for clip in entry.clips)
        clips: list[ClipEntry] = []
        if known:
            report = files.read_document(record, "import")
        else:
            try:
                report, clips = _convert(request, root, game, name, crop, checksum)
                report = files.write_document(record, "import", report)
            except BaseException:
                for path in record.parent.glob(f"{name}-*"):
                    path.unlink()
                raise
        _list(root, request, clips)
    for warning in report["warnings"]:
        log.warning("%s: %s", request.video, warning)
    return report | {"video": str(request.video), "status": "already imported" if known else "imported"}


def _convert(
    request: VideoRequest, root: Path, game: GameEntry, name: str, crop: Box, checksum: str
) -> tuple[Json, list[ClipEntry]]:
    reader, clips = ScoreReader(), []
    for number, frames in enumerate(_stretches(request, crop, reader)):
        clips.append(
            ClipEntry(
                name=f"{name}-{number}",
                frames=len(frames),
                fps=decode.FPS,
                source=request.video.name.encode(errors="replace").decode(),
                has_rewards=request.score_box is not None,
                has_actions=False,
                video=checksum,
                start=request.start + number * CLIP_FRAMES / decode.FPS,
            )
        )
        write_array(array_path(root, game, clips[-1].name, "frames"), frames)
    count = sum(clip.frames for clip in clips)
    report: Json = {
        "game": game.name,
        "frames": count,
        "fps": decode.FPS,
        "crop": crop,
        "score_box": request.score_box,
    }
    if request.score_box is None:
        return report | {"reward_events": None, "warnings": [], "scores": [None] * count}, clips
    scores = reader.scores()
    events = rewards(scores)
    for number, clip in enumerate(clips):
        write_array(array_path(root, game, clip.name, "rewards"), events[number * CLIP_FRAMES :][: clip.frames])
    return report | {"reward_events": int(events.sum()), "warnings": doubts(scores), "scores": scores}, clips


def _stretches(request: VideoRequest, crop: Box, reader: ScoreReader) -> Iterator[np.ndarray]:
    frames, count = np.empty((CLIP_FRAMES, *FRAME_SHAPE), np.uint8), 0
    seconds = (request.end or decode.duration(request.video) or 0) - request.start
    with progress_bar(f"Importing {request.video.name}", max(seconds * decode.FPS, 1)) as advance:
        for picture in decode.pictures(request.video, request.start, request.end):
            frames[count] = to_frame(decode.cut(picture, crop))
            if request.score_box:
                reader.see(decode.cut(picture, request.score_box))
            advance(1)
            count = (count + 1) % CLIP_FRAMES
            if not count:
                yield frames
    if count:
        yield frames[:count]


def doubts(scores: list[int | None]) -> list[str]:
    read = [score for score in scores if score is not None]
    if len(read) < SELDOM_READ * len(scores):
        return [f"The box seems to hold no score: one was read in {len(read)} of {len(scores)} frames. Try --preview."]
    rises = sum(new > old for old, new in pairwise(read))
    falls = sum(0 < new < old for old, new in pairwise(read))  # a fall to zero is a new game
    if not rises or falls > max(rises / 2, 2):
        return [f"The box may hold no score: what was read rises {rises} times and falls {falls}. Try --preview."]
    unread = len(scores) - len(read)
    if unread > OFTEN_UNREAD * len(scores):
        return [f"No score was read in {unread} of {len(scores)} frames, so rewards there are late or missing."]
    return []


def _replaced(meta: Meta, checksum: str | None, request: VideoRequest) -> list[tuple[GameEntry, ClipEntry]]:
    """Clips of this video that the request covers. To cover part of one would double frames or lose them."""
    found, slack, last = [], 1 / decode.FPS, request.end or np.inf
    for game in meta.games:
        for clip in game.clips:
            if clip.video == checksum and clip.start is not None:
                end = clip.start + clip.frames / clip.fps
                if game is not meta.find(request.game) and request.start < end - slack and clip.start < last - slack:
                    raise DellError(
                        f"The dataset holds {clip.start:g} s to {end:g} s of {request.video} as the game "
                        f"'{game.name}'. Choose a --start and an --end outside that, or that --game."
                    )
                if request.start < clip.start + slack and end < last + slack:
                    found.append((game, clip))
                elif request.start < end - slack and clip.start < last - slack:
                    raise DellError(
                        f"The dataset already holds {clip.start:g} s to {end:g} s of {request.video}. "
                        "Choose a --start and an --end that cover all of that, or none of it."
                    )
    return found


def _list(root: Path, request: VideoRequest, clips: list[ClipEntry]) -> None:
    with editing(root) as meta:
        old = _replaced(meta, clips[0].video, request) if clips else []
        for owner, clip in old:
            owner.clips.remove(clip)
        game = meta.entry(request.game)
        game.clips += clips
        game.type, game.description = request.type or game.type, request.description or game.description
    for owner, clip in old:
        log.info("It replaces an earlier import from %g s.", clip.start)
        delete_clip(root, owner, clip)
        (root / owner.folder / f"{clip.name.removesuffix('-0')}.json").unlink(missing_ok=True)
