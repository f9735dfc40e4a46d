"""Output folders: each belongs to one configuration, and work in it can be resumed."""

import glob
import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dellcli.errors import DellError, Model, validate
from dellcli.storage import files
from dellcli.storage.files import Json
from dellcli.storage.identity import digest

log = logging.getLogger(__name__)

CONFIG = "config.json"
REPORT = "report.json"
MOST_NAMED = 10  # differences in a message. One edit can change the source of every component
FINGERPRINTS = "fingerprints"
BEHAVIOUR = "behaviour"


def default_folder(label: str, config: Json) -> Path:
    """The one under runs/ that holds this work already, or else a new one that is named after it."""
    named = Path("runs") / f"{label}-{digest(without_threads(config))[:8]}"
    if named.exists():
        return named
    return next((folder for folder, held in _namesakes(named) if not changes(held, config)), named)


def _namesakes(folder: Path) -> Iterator[tuple[Path, Json]]:
    """The default folders that have the same label, with their configs. The newest comes first."""
    label = glob.escape(folder.name.rpartition("-")[0])
    paths = folder.parent.glob(f"{label}-{'[0-9a-f]' * 8}/{CONFIG}")
    for path in sorted(paths, key=lambda path: path.stat().st_mtime, reverse=True):
        with suppress(DellError):
            yield path.parent, _held(path.parent)


def _held(folder: Path) -> Json:
    return files.read_document(folder / CONFIG, "config").get("config", {})


def changes(held: Json, config: Json) -> list[str]:
    """What makes `config` other work than the one that a folder holds."""
    config = json.loads(json.dumps(config))
    return list(differences(without_threads(held), without_threads(config)))


def without_threads(config: Any) -> Any:
    """What counts of a config. The number of threads belongs to the machine, unless it is a component's option."""
    if not isinstance(config, dict):
        return config
    kept = {key: each for key, each in config.items() if key != "threads"}
    return {key: each if key == "options" else without_threads(each) for key, each in kept.items()}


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
        if found := changes(held.get("config", {}), config):
            raise DellError(f"{folder} holds another run: {'; '.join(found[:MOST_NAMED])}. Choose another --out.")
    elif files.contents(folder):
        raise DellError(f"{folder} is not empty and is not a DeLL output folder. Choose another --out.")
    check_writable(folder)


def check_writable(folder: Path) -> None:
    nearest = next(each for each in [folder.absolute(), *folder.absolute().parents] if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise DellError(f"Cannot write to {folder}: {nearest} is no folder, or is read-only. Choose another --out.")


def started_threads(folder: Path) -> int | None:
    """With how many threads the folder's work was begun, if it is unfinished."""
    if (folder / REPORT).exists() or not (folder / CONFIG).exists():
        return None
    config = _held(folder)
    return (config.get("maximum") or config).get("threads")  # calibration keeps its training under "maximum"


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
    """Say why a repeated command starts again, if a run beside this one differs only in the code that made it."""
    code = {key: config[key] for key in (FINGERPRINTS, BEHAVIOUR) if key in config}
    for other, held in _namesakes(folder) if code else ():
        if not changes(held | code, config) and (edits := changes(held, config)):
            log.warning("Since %s, %s. This is a new run, in %s.", other, "; ".join(edits), folder)
            return


def step_path(folder: Path, name: str) -> Path:
    return folder / "steps" / f"{name}.json"


def once(folder: Path, name: str, work: Callable[[], Json]) -> Json:
    """Do one piece of a longer job, unless its result is already in the folder."""
    path = step_path(folder, name)
    if not path.exists():
        files.write_document(path, "step", {"result": work()})
    return files.read_document(path, "step")["result"]


def once_as(record: type[Model], folder: Path, name: str, work: Callable[[], Model]) -> Model:
    """As `once`, for work whose result is a typed record."""
    return validate(record, once(folder, name, lambda: work().model_dump(mode="json")), folder / "steps")
