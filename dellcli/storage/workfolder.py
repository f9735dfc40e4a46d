"""Output folders: each belongs to one configuration, and work in it can be resumed."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dellcli.errors import DellError, Model, validate
from dellcli.storage import files
from dellcli.storage.files import Json

log = logging.getLogger(__name__)

CONFIG = "config.json"
REPORT = "report.json"
FINGERPRINTS = "fingerprints"


def default_folder(label: str, config: Json) -> Path:
    digest = hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()
    return Path("runs") / f"{label}-{digest[:8]}"


def differences(old: Any, new: Any, where: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key), new.get(key), f"{where}.{key}".lstrip("."))
    elif old != new and where.startswith(f"{FINGERPRINTS}."):
        yield f"the {where.partition('.')[2]} has changed"
    elif old != new:
        there, here = json.dumps(old), json.dumps(new)
        yield f"{where} is {there} there and {here} here" if len(there + here) < 160 else f"{where} differs"


def check(folder: Path, command: str, config: Json) -> None:
    """Refuse a folder that holds anything but this very work."""
    if (folder / CONFIG).exists():
        held = files.read_document(folder / CONFIG, "config")
        if held.get("command") != command:
            raise DellError(f"{folder} holds the output of `dell {held.get('command')}`. Choose another --out.")
        if found := list(differences(held.get("config"), json.loads(json.dumps(config)))):
            raise DellError(f"{folder} holds another run: {'; '.join(found[:6])}. Choose another --out.")
    elif files.contents(folder):
        raise DellError(f"{folder} is not empty and is not a DeLL output folder. Choose another --out.")


@contextmanager
def claim(folder: Path, command: str, config: Json) -> Iterator[None]:
    """Lock `folder` for this work, whether it is new or resumed."""
    check(folder, command, config)  # before the lock, which would leave a file in a stranger's folder
    with files.locked(folder):
        check(folder, command, config)
        if not (folder / CONFIG).exists():
            _mention_edits(folder, config)
            files.write_document(folder / CONFIG, "config", {"command": command, "config": config})
        yield


def _mention_edits(folder: Path, config: Json) -> None:
    """Say why a repeated command starts again, if a run beside this one differs only in its fingerprints."""
    if not config.get(FINGERPRINTS) or folder != default_folder(folder.name.rpartition("-")[0], config):
        return
    for path in sorted(folder.parent.glob(f"*/{CONFIG}"), key=lambda path: path.stat().st_mtime, reverse=True):
        with suppress(DellError):
            held = files.read_document(path, "config")["config"]
            if not any(differences(held | {FINGERPRINTS: config[FINGERPRINTS]}, json.loads(json.dumps(config)))):
                edits = "; ".join(differences(held, held | {FINGERPRINTS: config[FINGERPRINTS]}))
                log.warning("Since %s, %s. This is a new run, in %s.", path.parent, edits, folder)
                return


def once(folder: Path, name: str, work: Callable[[], Json]) -> Json:
    """Do one piece of a longer job, unless its result is already in the folder."""
    path = folder / "steps" / f"{name}.json"
    if not path.exists():
        files.write_document(path, "step", {"result": work()})
    return files.read_document(path, "step")["result"]


def once_as(record: type[Model], folder: Path, name: str, work: Callable[[], Model]) -> Model:
    """As `once`, for work whose result is a typed record."""
    return validate(record, once(folder, name, lambda: work().model_dump(mode="json")), folder / "steps")
