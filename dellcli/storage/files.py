"""Atomic writes, versioned JSON documents and folder locks."""

import glob
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import filelock
import platformdirs
import psutil

from dellcli.errors import DellError
from dellcli.storage import formats
from dellcli.storage.formats import Json

PARTIAL = ".partial"
LOCK = ".lock"
STRAYS = (LOCK, ".DS_Store", "._*", "Thumbs.db", "desktop.ini", ".directory", ".ipynb_checkpoints", f"*{PARTIAL}")
MAX_TEXT = 200_000
# Windows cannot replace a file that is open, as one is for a moment in a reader or a virus scanner.
REPLACE_RETRIES = 100 if sys.platform == "win32" else 0
SECONDS_BETWEEN_RETRIES = 0.05


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that takes the place of `path` whole, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_leftovers(path.parent.glob(f".{glob.escape(path.name)}.*{PARTIAL}"))
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:
        raise DellError(f"Cannot write {path}: {error.strerror}. What was saved before is intact.") from None
    finally:
        remove_if_free(partial)


def _replace(partial: Path, path: Path) -> None:
    for _ in range(REPLACE_RETRIES):
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(SECONDS_BETWEEN_RETRIES)
    partial.replace(path)


def remove_if_free(path: Path) -> None:
    """For a file that nothing needs. Windows keeps one that is open, and a later write clears it away."""
    with suppress(PermissionError):
        path.unlink(missing_ok=True)


def _remove_leftovers(partials: Iterable[Path]) -> None:
    """Those whose writer was killed. Each is named after its process."""
    for path in partials:
        writer = path.stem.rpartition(".")[2]
        if writer.isdecimal() and not psutil.pid_exists(int(writer)):
            remove_if_free(path)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def read_text(path: Path) -> str:
    """A file that a person wrote: UTF-8, with or without a byte-order mark."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_TEXT + 1)
    except OSError as error:
        raise DellError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise DellError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > MAX_TEXT:
        raise DellError(f"{path} is over the limit of {MAX_TEXT:,} characters.")
    return text


def to_json(data: Any) -> str:
    return json.dumps(data, indent=1, allow_nan=False, ensure_ascii=False) + "\n"


def document(kind: str, content: Json) -> Json:
    """Stamp `content` with what it is and its format version."""
    return {"format": f"dell-{kind}", "format_version": formats.version(kind), **content}


def write_document(path: Path, kind: str, content: Json) -> Json:
    stamped = document(kind, content)
    write_bytes(path, to_json(stamped).encode())
    return stamped


def read_document(path: Path, kind: str) -> Json:
    """Read what `write_document` wrote, in today's version. Other kinds and newer versions are refused."""
    return formats.migrate(kind, read_as_written(path, kind), path)


def read_as_written(path: Path, kind: str) -> Json:
    try:
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise DellError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise DellError(f"{path} is damaged: it is not JSON ({error}).") from None
    found = str(data.get("format")) if isinstance(data, dict) else ""
    if found != f"dell-{kind}":
        instead = f": it is a DeLL {found.removeprefix('dell-')} file" if found.startswith("dell-") else ""
        raise DellError(f"{path} is not a DeLL {kind} file{instead}.")
    formats.check_version(kind, data, path)
    return data


def contents(folder: Path) -> list[Path]:
    """What a folder holds, less the leavings of locks, interrupted writes and file browsers."""
    if not folder.exists():
        return []
    if not folder.is_dir():
        raise DellError(f"{folder} is a file, not a folder.")
    return [path for path in folder.iterdir() if not any(map(path.match, STRAYS))]


@contextmanager
def locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Be the folder's only writer. The operating system releases the lock if the process dies."""
    contents(folder)
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK, timeout=-1 if wait else 0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise DellError(f"{folder} is in use by another DeLL process.") from None
    try:
        _remove_leftovers(folder.rglob(f".*{PARTIAL}"))
        yield
    finally:
        lock.release()


def cache_folder() -> Path:
    return Path(os.environ.get("DELL_CACHE") or platformdirs.user_cache_dir("dell"))
