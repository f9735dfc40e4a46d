"""Finding the measurements, running one, and telling whether its result is of today's code.

A measurement is a module in a question's folder. It has a docstring, and these three names:

    USES               what its result depends on: methods, and components in the form "kind:name"
    measure(folder)    does the work and returns the result. What it keeps in `folder` lets it resume
    table(result)      returns the result as Markdown, for the manual
"""

import importlib
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from dellcli.config import AgentFlags, ComponentConfig
from dellcli.registry.fingerprint import behaviour
from dellcli.registry.provenance import provenance
from dellcli.storage import files
from dellcli.storage.files import Json
from dellcli.storage.identity import digest
from dellcli.training.config import configure_training

HOME = Path(__file__).parent
ROOT = HOME.parent
RESULTS = HOME / "results"
WORK = ROOT / "runs" / "benchmarks"
FORMAT = "benchmark-result"


@dataclass(frozen=True)
class Measurement:
    name: str  # as in "scores/default_run"

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"benchmarks.{self.name.replace('/', '.')}")

    @property
    def path(self) -> Path:
        return RESULTS / f"{self.name}.json"

    def behaviour(self) -> dict[str, int]:
        """Today's version of each built-in that the result depends on."""
        return behaviour(part for name in self.module.USES for part in _components(name))

    def folder(self) -> Path:
        """Its work, which no other behaviour version can resume."""
        return WORK / f"{self.name}-{digest(self.behaviour())[:8]}"

    def run(self) -> None:
        folder = self.folder()
        folder.mkdir(parents=True, exist_ok=True)
        origin = {"behaviour": self.behaviour(), "provenance": provenance()}
        files.write_document(self.path, FORMAT, origin | self.module.measure(folder))

    def result(self) -> Json:
        return files.read_document(self.path, FORMAT)

    def changes(self) -> list[str]:
        """Why the result is out of date. It is empty if the result is of today's behaviour."""
        if not self.path.exists():
            return ["it has no result"]
        then = self.result()["behaviour"]
        return [
            f"{part} was {then.get(part, 'not used')} and is {version}"
            for part, version in self.behaviour().items()
            if then.get(part) != version
        ]


def measurements() -> dict[str, Measurement]:
    """A module whose name starts with an underscore only serves others."""
    names = [f"{path.parent.name}/{path.stem}" for path in sorted(HOME.glob("*/[a-z]*.py"))]
    return {name: Measurement(name) for name in names}


def _components(name: str) -> list[ComponentConfig]:
    kind, is_component, own_name = name.partition(":")
    if is_component:
        return [ComponentConfig(kind=kind, name=own_name, options={})]
    agent = configure_training(AgentFlags(method=name, device="cpu")).agent
    return [*agent.components(), *_components("environment:atari")]
