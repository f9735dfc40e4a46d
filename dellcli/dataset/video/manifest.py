"""Importing many videos from a YAML list."""

import logging
from pathlib import Path

from pydantic import Field

from dellcli.config import Options
from dellcli.dataset.folder import editing
from dellcli.dataset.video.importing import import_video
from dellcli.dataset.video.request import VideoRequest
from dellcli.dataset.video.tesseract import require_tesseract
from dellcli.errors import validate
from dellcli.runtime import cores
from dellcli.runtime.worker import Call, run_apart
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
    results: dict[int, Json] = {}
    calls = {n: Call(import_video, (request, root)) for n, request in enumerate(requests)}
    for n, result, error in run_apart(calls, cores.choose_threads(jobs)):  # a damaged file can crash a decoder
        result = result or {"video": str(requests[n].video), "status": "failed", "error": error}
        log.info("%s: %s", requests[n].video, result["status"])
        results[n] = {key: value for key, value in result.items() if key not in ("scores", "format", "format_version")}
    return files.document("imports", {"videos": [results[n] for n in calls]})
