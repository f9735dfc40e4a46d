"""Finding plugins, and looking up what they register."""

import functools
import logging
import os
import pkgutil
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

import pluggy

from dellcli.config import PLUGIN_KINDS, Options, plural
from dellcli.errors import DellError, suggest
from dellcli.registry import hooks
from dellcli.registry.file import BUILT_IN, FilePlugin, Method, Preset, read_registry
from dellcli.registry.hooks import Entry
from dellcli.registry.versions import version_of

log = logging.getLogger(__name__)

USER_REGISTRY = "DELL_REGISTRY"
SHARED = "finetune"  # the agent, and the method, that has one shared network and no strategy
T = TypeVar("T")


@dataclass(frozen=True)
class Component:
    """What an entry registers, and the package that it came from."""

    kind: str
    entry: Entry
    package: str
    version: str
    folder: Path | None = None  # of the registry file that names it, if one does

    def load(self) -> Any:
        return self._import(self.entry.target)

    def options(self) -> type[Options]:
        found = self._import(self.entry.options)
        if not (isinstance(found, type) and issubclass(found, Options)):
            raise DellError(f"{self.entry.options} from {self.package} is not a subclass of dellcli.Options.")
        return found

    def _import(self, target: str) -> Any:
        try:
            return pkgutil.resolve_name(target)
        except DellError:
            raise
        except (Exception, SystemExit) as error:
            raise DellError(
                f"The {self.kind} '{self.entry.name}' from {self.package} failed to load {target}: {error!r}."
            ) from None


class Catalogue:
    """Everything installed. A faulty plugin becomes a line in `problems` and harms no other."""

    def __init__(self, user_file: Path | None = None) -> None:
        self.components: dict[str, dict[str, Component]] = {kind: {} for kind in PLUGIN_KINDS}
        self.methods: dict[str, Method] = {}
        self.presets: dict[str, Preset] = {}
        self.problems: list[str] = []
        self._add_file(BUILT_IN, "dellcli", version_of("dellcli"))
        for point in sorted(metadata.entry_points(group="dell"), key=lambda point: point.value):
            assert point.dist is not None
            try:
                plugin = point.load()
                self._add(plugin, point.dist.name, version_of(point.dist.name, point.module))
            except (Exception, SystemExit) as error:
                self.problems.append(f"The plugin {point.dist.name} is not loaded: {error!r}.")
        if user_file:
            sys.path.append(str(user_file.resolve().parent))  # its modules lie beside it
            self._add_file(user_file, user_file.name, "")

    def _add_file(self, path: Path, package: str, version: str) -> None:
        file = read_registry(path)
        for name, method in file.methods.items():
            self._claim(self.methods, "method", name, method, package)
        for name, preset in file.presets.items():
            self._claim(self.presets, "preset", name, preset, package)
        self._add(FilePlugin(file), package, version, path.resolve().parent)

    def _add(self, plugin: object, package: str, version: str, folder: Path | None = None) -> None:
        manager = pluggy.PluginManager("dell")  # one each, so that every answer has a known author
        manager.add_hookspecs(hooks)
        manager.register(plugin, package)
        manager.check_pending()
        found = [
            Component(kind, entry, package, version, folder)
            for kind in PLUGIN_KINDS
            for entries in getattr(manager.hook, f"dell_{plural(kind)}")()
            for entry in entries
        ]
        if not all(isinstance(component.entry, Entry) for component in found):
            raise TypeError("a hook must yield dellcli.Entry objects")
        if not manager.get_hookcallers(plugin):
            raise TypeError("it has no function marked @hookimpl")
        for component in found:
            name = self._claim(
                self.components[component.kind], component.kind, component.entry.name, component, package
            )
            summary = component.entry.summary
            if component.kind == "agent" and package != "dellcli":
                self.methods.setdefault(name, Method(agent=name, summary=summary))
            if component.kind == "strategy" and package != "dellcli":
                self.methods.setdefault(name, Method(agent=SHARED, strategies=(name,), summary=summary))

    def _claim(self, table: dict[str, T], what: str, name: str, value: T, package: str) -> str:
        if name in table:
            holder = getattr(table[name], "package", "dellcli")
            self.problems.append(
                f"{package} also claims the {what} name '{name}', which {holder} holds. "
                f"Its own is available as '{package}:{name}'."
            )
            name = f"{package}:{name}"
        table[name] = value
        return name

    def component(self, kind: str, name: str) -> Component:
        return _look_up(self.components[kind], kind, name)

    def method(self, name: str) -> Method:
        return _look_up(self.methods, "method", name)

    def preset(self, name: str) -> Preset:
        return _look_up(self.presets, "preset", name)


def _look_up(table: dict[str, T], what: str, name: str) -> T:
    if name not in table:
        raise DellError(f"Unknown {what} '{name}'.{suggest(name, table)} `dell plugins` lists what is installed.")
    return table[name]


def catalogue() -> Catalogue:
    return _catalogue(os.environ.get(USER_REGISTRY))


@functools.cache
def _catalogue(user_file: str | None) -> Catalogue:
    found = Catalogue(Path(user_file) if user_file else None)
    for problem in found.problems:
        log.warning(problem)
    return found
