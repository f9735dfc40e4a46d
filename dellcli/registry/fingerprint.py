"""What a result depends on besides its options' values: source code, files and the behaviour of built-ins."""

import os
from collections.abc import Iterable
from pathlib import Path

from dellcli.config import ComponentConfig
from dellcli.registry.catalogue import Component, catalogue
from dellcli.registry.sources import dell_sources, own_sources
from dellcli.storage.identity import digest

BUILT_IN = "dellcli"  # the package of the components in DeLL's own registry file


def behaviour(components: Iterable[ComponentConfig]) -> dict[str, int]:
    """The version of each one that is built in, as in {"learner:replay": 1}."""
    found = (catalogue().component(config.kind, config.name) for config in components)
    return {f"{each.kind}:{each.entry.name}": each.entry.version for each in found if each.package == BUILT_IN}


def fingerprints(components: Iterable[ComponentConfig]) -> dict[str, str]:
    """The digest of each component's code, and of each file that an option names."""
    found: dict[str, str] = {}
    for config in components:
        for key, paths in _sources(catalogue().component(config.kind, config.name)).items():
            if paths:
                found[key] = digest([paths, found.get(key)])  # there may be several of a kind
        for option, path in named_files(config).items():
            found[f"{config.kind}.{option} file"] = digest(path)
    return found


def _sources(component: Component) -> dict[str, set[Path]]:
    """DeLL's modules stay out of "environment source", since runs that differ in that are never ranked together."""
    kind = component.kind
    if component.package == BUILT_IN:
        return {"emulator source" if kind == "environment" else f"{kind} source": dell_sources(component)}
    return {f"{kind} source": own_sources(component), f"{kind} base source": dell_sources(component)}


def named_files(config: ComponentConfig) -> dict[str, Path]:
    """By option. A bare word is an option's value, even where a file has that name."""
    found = {}
    for option, value in config.options.items():
        if isinstance(value, str) and set(value) & set("./\\"):
            path = os.path.expanduser(value)  # noqa: PTH111 (pathlib raises for an unknown user)
            if os.path.isfile(path):  # noqa: PTH113 (and for a name that is too long)
                found[option] = Path(path)
    return found
