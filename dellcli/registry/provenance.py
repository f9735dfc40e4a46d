"""What a report needs to say about the software and the machine behind it."""

import platform
from collections.abc import Iterable

import torch

from dellcli.config import ComponentConfig
from dellcli.registry.catalogue import catalogue
from dellcli.registry.versions import version_of
from dellcli.runtime import cores
from dellcli.storage.files import Json

PACKAGES = ("dellcli", "ale-py", "gymnasium", "numpy", "timm", "torch")


def provenance(components: Iterable[ComponentConfig] = (), device: str = "cpu") -> Json:
    found = {f"{part.kind}:{part.name}": catalogue().component(part.kind, part.name) for part in components}
    return {
        "packages": {name: version_of(name) for name in PACKAGES},
        "plugins": {key: f"{each.package} {each.version}".strip() for key, each in found.items()},
        "python": platform.python_version(),
        "hardware": {
            "system": platform.system(),
            "machine": platform.machine(),
            "instructions": torch.backends.cpu.get_cpu_capability(),
            "cores": cores.usable_cores(),
            "gpu": torch.cuda.get_device_name() if device == "cuda" else None,
        },
    }
