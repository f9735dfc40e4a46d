"""A folder of safetensors files under one manifest.

Files are named after their contents and the manifest is replaced last, so whenever a write is cut short the
folder opens as the old state or the new.
"""

import json
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from dellcli.storage import files, formats, manifest
from dellcli.storage.files import Json
from dellcli.storage.manifest import MANIFEST as MANIFEST
from dellcli.storage.manifest import checksum as checksum

Tensors = dict[str, Tensor]

STORED = f"*-{'[0-9a-f]' * 12}.safetensors"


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


def save(folder: Path, kind: str, content: Json, groups: dict[str, Tensors], encoder_hash: str | None) -> None:
    """Every file is tagged with its group's name and the encoder that it belongs to."""
    listed = {}
    for group, tensors in groups.items():
        data = serialise(tensors, {"group": group, "encoder": encoder_hash})
        label = "".join(c if c.isalnum() else "-" for c in group).strip("-") or "group"
        digest = checksum(data)
        listed[group] = {"file": f"{label}-{digest[:12]}.safetensors", "sha256": digest}
        path = folder / listed[group]["file"]
        if not path.exists() or path.read_bytes() != data:
            files.write_bytes(path, data)
    content = json.loads(files.to_json(content | {"encoder_hash": encoder_hash}))
    envelope = {"sha256": manifest.manifest_checksum(content, listed), "tensors": listed, "content": content}
    files.write_document(folder / MANIFEST, kind, envelope)
    kept = {entry["file"] for entry in listed.values()}
    for path in folder.glob(STORED):
        if path.name not in kept:
            files.remove_if_free(path)


def load(folder: Path, kind: str) -> tuple[Json, dict[str, Tensors]]:
    """What `save` was given, with every checksum verified."""
    return manifest.read(folder, kind, safetensors.torch.load)
