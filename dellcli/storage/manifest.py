"""Reading a folder of safetensors files under one manifest. It needs no torch, so that a player can use it."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import safetensors
from pydantic import BaseModel, Field

from dellcli.errors import DellError, validate
from dellcli.storage import files, formats
from dellcli.storage.files import Json

MANIFEST = "manifest.json"
Group = TypeVar("Group")


class StoredFile(BaseModel):
    file: str = Field(pattern=r"^\w[\w-]*\.safetensors$")
    sha256: str


class Envelope(BaseModel):
    content: Json
    tensors: dict[str, StoredFile]
    sha256: str


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def manifest_checksum(content: Json, listed: Json) -> str:
    return checksum(json.dumps([content, listed], sort_keys=True).encode())


def agent_folder(folder: Path) -> Path:
    """A benchmark run's folder stands for the agent in it."""
    return folder / "agent" if (folder / "agent" / MANIFEST).is_file() else folder


def read_as_written(folder: Path, kind: str) -> Json:
    """The manifest alone, unverified. A folder of another kind is refused."""
    if not (folder / MANIFEST).is_file():
        why = "it has no" if folder.exists() else "it does not exist, and so has no"
        raise DellError(f"{folder} is not a DeLL {kind} folder: {why} {MANIFEST}.")
    return files.read_as_written(_inside(folder / MANIFEST), kind)


def read(folder: Path, kind: str, decode: Callable[[bytes], Group]) -> tuple[Json, dict[str, Group]]:
    """The content and the groups of tensors. All is verified as it was written, and only then migrated."""
    path = folder / MANIFEST
    raw = read_as_written(folder, kind)
    manifest = validate(Envelope, raw, path)
    if manifest.sha256 != manifest_checksum(raw["content"], raw["tensors"]):
        raise DellError(f"{path} is damaged or was altered: its checksum does not match.")
    encoder_hash = manifest.content.get("encoder_hash")
    groups = {
        group: decode(_verified(_inside(folder / entry.file), entry.sha256, encoder_hash))
        for group, entry in manifest.tensors.items()
    }
    stored = {"format_version": raw["format_version"], "content": manifest.content, "groups": groups}
    current = formats.migrate(kind, stored, path)
    return current["content"], current["groups"]


def _inside(path: Path) -> Path:
    if path.resolve().parent != path.parent.resolve():
        raise DellError(f"{path} is a link that leads out of its folder, which DeLL does not follow.")
    if not path.is_file():
        raise DellError(f"{path} is missing.")
    return path


def _verified(path: Path, sha256: str, encoder_hash: str | None) -> bytes:
    damaged = DellError(f"{path} is damaged or was altered: its checksum does not match.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            tag = json.loads(file.metadata()["dell"])
        if tag["encoder"] != encoder_hash:
            raise DellError(f"{path} belongs to another encoder, and would give wrong results with this one.")
    except (safetensors.SafetensorError, TypeError, KeyError, ValueError):
        raise damaged from None
    data = path.read_bytes()
    if checksum(data) != sha256:
        raise damaged
    return data
