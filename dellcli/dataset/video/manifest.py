"""Importing many videos from a YAML list."""

import logging
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from pydantic import Field

from dellcli.config import Options
from dellcli.dataset.folder import editing
from dellcli.dataset.video.importing import import_video
from dellcli.dataset.video.request import VideoRequest
from dellcli.dataset.video.tesseract import require_tesseract
from dellcli.errors import DellError, validate
from dellcli.runtime import cores
from dellcli.storage import files
from dellcli.storage.files import Json
from dellcli.storage.yamlfile import read_yaml

log = logging.getLogger(__name__)


class Manifest(Options):
    videos: list[VideoRequest] = Field(min_length=1)
    format_version: int = Field(1, ge=1, le=1)


def import_manifest(path: Path, root: Path, jobs: int | None = None) -> Json:
    """Paths count from the manifest's folder. A bad video is reported, and the others go on."""
    data = read_yaml(path)
    listed = validate(Manifest, {"videos": data} if isinstance(data, list) else data, path).videos
    requests = [each.model_copy(update={"video": path.parent / each.video.expanduser()}) for each in listed]
    if any(request.score_box for request in requests):
        require_tesseract()
    with editing(root):
        pass  # refuses a folder that is no dataset
    pool = ThreadPoolExecutor(cores.choose_threads(jobs))
    try:
        return files.document("imports", {"videos": list(pool.map(lambda each: _attempt(each, root), requests))})
    finally:
        pool.shutdown(cancel_futures=True)


def _attempt(request: VideoRequest, root: Path) -> Json:
    """In a process of its own, as a damaged file can crash a decoder."""
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            result = process.submit(import_video, request, root).result()
    except (DellError, OSError, BrokenProcessPool) as error:
        result = {"video": str(request.video), "status": "failed", "error": str(error)}
    log.info("%s: %s", request.video, result["status"])
    return {key: value for key, value in result.items() if key not in ("scores", "format", "format_version")}
