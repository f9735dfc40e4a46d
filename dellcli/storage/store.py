"""A folder of safetensors files under one manifest.

Files are named after their contents and the manifest is replaced last, so whenever a write is cut short the
folder opens as the old state or the new.
"""

import hashlib
import json
from pathlib import Path

import safetensors
import safetensors.torch
from pydantic import BaseModel, Field
from torch import Tensor, nn

from dellcli.errors import DellError, validate
from dellcli.storage import files, formats
from dellcli.storage.files import Json

Tensors = dict[str, Tensor]

MANIFEST = "manifest.json"
STORED = f"*-{'[0-9a-f]' * 12}.safetensors"


class StoredFile(BaseModel):
    file: str = Field(pattern=r"^\w[\w-]*\.safetensors$")
    sha256: str


class Envelope(BaseModel):
    content: Json
    tensors: dict[str, StoredFile]
    sha256: str


def stored_state(module: nn.Module) -> Tensors:
    """Matrices as float16. Vectors are small, and BatchNorm's do not survive the rounding."""
    return {
        name: (tensor.half() if tensor.is_floating_point() and tensor.dim() > 1 else tensor).cpu()
        for name, tensor in module.state_dict().items()
    }


def size_in_bytes(tensors: Tensors) -> int:
    return sum(tensor.nbytes for tensor in tensors.values())


def serialise(tensors: Tensors, tag: Json) -> bytes:
    # Under one key, since safetensors writes several in no stable order.
    metadata = {"dell": json.dumps({"format_version": formats.version("tensors"), **tag}, sort_keys=True)}
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    return safetensors.torch.save(plain, metadata)


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _manifest_checksum(content: Json, listed: Json) -> str:
    return checksum(json.dumps([content, listed], sort_keys=True).encode())


def save(folder: Path, kind: str, content: Json, groups: dict[str, Tensors], encoder_hash: str | None) -> None:
    """Every file is tagged with its group's name and the encoder that it belongs to."""
    listed = {}
    for group, tensors in groups.items():
        data = serialise(tensors, {"group": group, "encoder": encoder_hash})
        label, digest = (
            "".join(c if c.isalnum() else "-" for c in group).strip("-") or "group",
            checksum(data),
        )
        listed[group] = {"file": f"{label}-{digest[:12]}.safetensors", "sha256": digest}
        path = folder / listed[group]["file"]
        if not path.exists() or path.read_bytes() != data:
            files.write_bytes(path, data)
    content = json.loads(files.to_json(content | {"encoder_hash": encoder_hash}))
    envelope = {"sha256": _manifest_checksum(content, listed), "tensors": listed, "content": content}
    files.write_document(folder / MANIFEST, kind, envelope)
    kept = {entry["file"] for entry in listed.values()}
    for path in folder.glob(STORED):
        if path.name not in kept:
            path.unlink()


def load(folder: Path, kind: str) -> tuple[Json, dict[str, Tensors]]:
    """What `save` was given, with every checksum verified."""
    path = folder / MANIFEST
    if not path.is_file():
        raise DellError(f"{folder} is not a DeLL {kind} folder: it has no {MANIFEST}.")
    raw = files.read_document(_inside(path), kind)
    manifest = validate(Envelope, raw, path)
    if manifest.sha256 != _manifest_checksum(raw["content"], raw["tensors"]):
        raise DellError(f"{path} is damaged or was altered: its checksum does not match.")
    encoder_hash = manifest.content.get("encoder_hash")
    return manifest.content, {
        group: _read(_inside(folder / entry.file), entry.sha256, encoder_hash)
        for group, entry in manifest.tensors.items()
    }


def _inside(path: Path) -> Path:
    if path.resolve().parent != path.parent.resolve():
        raise DellError(f"{path} is a link that leads out of its folder, which DeLL does not follow.")
    if not path.is_file():
        raise DellError(f"{path} is missing.")
    return path


def _read(path: Path, sha256: str, encoder_hash: str | None) -> Tensors:
    damaged = DellError(f"{path} is damaged or was altered: its checksum does not match.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            tag = json.loads(file.metadata()["dell"])
        if tag["encoder"] != encoder_hash:
            raise DellError(f"{path} belongs to another encoder, and would give wrong results with this one.")
    except (safetensors.SafetensorError, TypeError, KeyError, ValueError):
        raise damaged from None
    data = path.read_bytes()
    if checksum(data) != sha256:
        raise damaged
    return safetensors.torch.load(data)
