"""The hooks through which every component arrives, built in or not."""

from collections.abc import Iterable
from dataclasses import dataclass

import pluggy

hookspec = pluggy.HookspecMarker("dell")
hookimpl = pluggy.HookimplMarker("dell")  # the decorator that marks a plugin's hook


@dataclass(frozen=True)
class Entry:
    """A component by name. `target` and `options` are "module:Class", imported only when needed.

    `version` is a built-in's behaviour version. It is raised when the same options and seed give other results.
    `player` names what stands for the component in play without torch, if anything does.
    """

    name: str
    target: str
    summary: str = ""
    options: str = "dellcli:Options"
    version: int = 1
    player: str = ""


@hookspec
def dell_encoders() -> Iterable[Entry]:  # type: ignore[empty-body]
    """Subclasses of `interfaces.Encoder`."""


@hookspec
def dell_mappers() -> Iterable[Entry]:  # type: ignore[empty-body]
    """Subclasses of `interfaces.Mapper`."""


@hookspec
def dell_selectors() -> Iterable[Entry]:  # type: ignore[empty-body]
    """Subclasses of `interfaces.Selector`."""


@hookspec
def dell_learners() -> Iterable[Entry]:  # type: ignore[empty-body]
    """Subclasses of `interfaces.Learner`."""


@hookspec
def dell_networks() -> Iterable[Entry]:  # type: ignore[empty-body]
    """Subclasses of `rl.Network`."""


@hookspec
def dell_strategies() -> Iterable[Entry]:  # type: ignore[empty-body]
    """Subclasses of `rl.Strategy`. Each is also a method of the same name."""


@hookspec
def dell_detectors() -> Iterable[Entry]:  # type: ignore[empty-body]
    """Subclasses of `interfaces.Detector`."""


@hookspec
def dell_agents() -> Iterable[Entry]:  # type: ignore[empty-body]
    """Subclasses of `interfaces.Agent`. Each is also a method of the same name."""


@hookspec
def dell_environments() -> Iterable[Entry]:  # type: ignore[empty-body]
    """Subclasses of `interfaces.Environment`. They have no options."""
