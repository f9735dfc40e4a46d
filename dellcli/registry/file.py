"""registry.toml: components, methods and presets, with no packaging."""

from pathlib import Path
from typing import Any

import tomli
from pydantic import Field, ValidationInfo, field_validator

from dellcli.config import KINDS, PLUGIN_KINDS, Options, Screen, Switch, plural
from dellcli.errors import DellError, suggest, validate
from dellcli.registry.hooks import Entry, hookimpl
from dellcli.storage import files

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the file inside the package; an editable install reads the checkout's.
BUILT_IN = _PACKAGE / "registry.toml" if (_PACKAGE / "registry.toml").exists() else _PACKAGE.parent / "registry.toml"


class Method(Options):
    """A named combination of components."""

    summary: str = ""
    agent: str = "modular"
    encoder: str | None = None
    mapper: str | None = None
    selector: str | None = None
    learner: str | None = None
    network: str | None = None
    detector: str | None = None
    strategies: tuple[str, ...] = ()
    switch: Switch = "auto"
    set: dict[str, dict[str, Any]] = {}  # options, by kind of component or by name of strategy

    @field_validator("set")
    @classmethod
    def _know_the_kinds(cls, options: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        owners = (*KINDS, *info.data.get("strategies", ()))
        if unknown := options.keys() - set(owners):
            kind = min(unknown)
            raise ValueError(f"'{kind}' is no kind of component, and no strategy of the method.{suggest(kind, owners)}")
        return options


class Preset(Options):
    """Budgets. The defaults here are the `default` preset's."""

    summary: str = ""
    learn_steps: int = Field(100_000, ge=1)
    episodes: int = Field(16, ge=1)
    envs: int | None = Field(None, ge=1, le=256)  # in a benchmark run, the default of the learner's option `envs`
    dataset_games: int = Field(47, ge=4, le=47)
    dataset_frames: int = Field(3600, ge=60)
    encoder_steps: int = Field(12_000, ge=1)
    mapper_steps: int = Field(600, ge=1)
    encoder_seeds: int = Field(3, ge=1, le=1000)  # of the lessons of `dell eval encoder`, as is the next
    encoder_screens: tuple[Screen, ...] = Field(("clean", "camera"), min_length=1)


class RegistryFile(Options):
    """What the file holds."""

    encoders: dict[str, Entry] = {}
    mappers: dict[str, Entry] = {}
    selectors: dict[str, Entry] = {}
    learners: dict[str, Entry] = {}
    networks: dict[str, Entry] = {}
    strategies: dict[str, Entry] = {}
    detectors: dict[str, Entry] = {}
    agents: dict[str, Entry] = {}
    environments: dict[str, Entry] = {}
    methods: dict[str, Method] = {}
    presets: dict[str, Preset] = {}

    @field_validator(*map(plural, PLUGIN_KINDS), mode="before")
    @classmethod
    def _name_entries(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return {
            name: {"name": name} | (each if isinstance(each, dict) else {"target": each})
            for name, each in table.items()
        }


class FilePlugin:
    """Offers a file's components through the hooks."""

    def __init__(self, file: RegistryFile) -> None:
        self.file = file

    @hookimpl
    def dell_encoders(self) -> list[Entry]:
        return list(self.file.encoders.values())

    @hookimpl
    def dell_mappers(self) -> list[Entry]:
        return list(self.file.mappers.values())

    @hookimpl
    def dell_selectors(self) -> list[Entry]:
        return list(self.file.selectors.values())

    @hookimpl
    def dell_learners(self) -> list[Entry]:
        return list(self.file.learners.values())

    @hookimpl
    def dell_networks(self) -> list[Entry]:
        return list(self.file.networks.values())

    @hookimpl
    def dell_strategies(self) -> list[Entry]:
        return list(self.file.strategies.values())

    @hookimpl
    def dell_detectors(self) -> list[Entry]:
        return list(self.file.detectors.values())

    @hookimpl
    def dell_agents(self) -> list[Entry]:
        return list(self.file.agents.values())

    @hookimpl
    def dell_environments(self) -> list[Entry]:
        return list(self.file.environments.values())


def read_registry(path: Path) -> RegistryFile:
    try:
        return validate(RegistryFile, tomli.loads(files.read_text(path)), path)
    except tomli.TOMLDecodeError as error:
        raise DellError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise DellError(f"{path} is nested too deeply to be read.") from None
