"""Fingerprints of what a result depends on besides DeLL and the options' values."""

import hashlib
import importlib.util
import os
from collections.abc import Iterable
from modulefinder import ModuleFinder
from pathlib import Path

from dellcli.config import ComponentConfig
from dellcli.registry.catalogue import Component, catalogue

OURS = ("dellcli", "dell_builtin")


def fingerprints(components: Iterable[ComponentConfig]) -> dict[str, str]:
    """Of each third-party component's source, and of each file that an option names."""
    found: dict[str, str] = {}
    for config in components:
        if sources := _sources(catalogue().component(config.kind, config.name)):
            # Line endings differ between checkouts of one commit.
            texts = sorted(b"\n".join(path.read_bytes().splitlines()) for path in sources)
            key = f"{config.kind} source"  # pretraining may have several mappers
            found[key] = hashlib.sha256(b"\0".join([found.get(key, "").encode(), *texts])).hexdigest()[:12]
        for option, value in config.options.items():
            if path := _named_file(value):
                with path.open("rb") as file:
                    found[f"{config.kind}.{option} file"] = hashlib.file_digest(file, "sha256").hexdigest()[:12]
    return found


def _named_file(value: object) -> Path | None:
    """A bare word is an option's value, even where a file has that name."""
    if isinstance(value, str) and set(value) & set("./\\") and os.path.isfile(path := os.path.expanduser(value)):  # noqa: PTH111, PTH113
        return Path(path)
    return None


def _sources(component: Component) -> set[Path]:
    """All of the packages that the entry names. For a registry file's module, also what it imports from beside it."""
    paths: set[Path] = set()
    for target in (component.entry.target, component.entry.options):
        top = target.partition(":")[0].partition(".")[0]
        spec = None if top in OURS else importlib.util.find_spec(top)
        if spec and spec.submodule_search_locations:
            paths.update(path for folder in spec.submodule_search_locations for path in Path(folder).rglob("*.py"))
        elif spec and spec.origin:
            paths.add(Path(spec.origin))
            if component.folder and Path(spec.origin).parent == component.folder:
                finder = ModuleFinder([str(component.folder)], excludes=list(OURS))
                finder.load_file(spec.origin)
                paths.update(
                    Path(file) for each in finder.modules.values() if (file := getattr(each, "__file__", None))
                )
    return paths
