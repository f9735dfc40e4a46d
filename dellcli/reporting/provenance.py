"""What a report needs to say about the software and the machine behind it."""

import platform
from collections.abc import Iterable
from importlib import metadata

import torch

from dellcli import cores
from dellcli.agent.system import Component
from dellcli.files import Json

PROTOCOL_VERSION = 1
PACKAGES = ("dellcli", "ale-py", "gymnasium", "numpy", "timm", "torch")


def provenance(components: Iterable[Component] = (), device: str = "cpu") -> Json:
    offers = {f"{part.kind}:{part.name}": part.offer() for part in components}
    return {
        "packages": {name: metadata.version(name) for name in PACKAGES},
        "plugins": {key: f"{offer.package} {offer.version}".strip() for key, offer in offers.items()},
        "python": platform.python_version(),
        "hardware": {
            "system": platform.system(),
            "machine": platform.machine(),
            "instructions": torch.backends.cpu.get_cpu_capability(),
            "cores": cores.usable_cores(),
            "gpu": torch.cuda.get_device_name() if device == "cuda" else None,
        },
    }
