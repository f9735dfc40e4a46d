"""Writing a new plugin package that already works."""

import re
from pathlib import Path
from string import Template

from dellcli.config import plural
from dellcli.errors import DellError
from dellcli.registry.catalogue import catalogue
from dellcli.storage import files

TEMPLATES = Path(__file__).parent / "templates"
SUMMARIES = {
    "encoder": "The screen, shrunk by averaging",
    "mapper": "The nearest class mean",
    "selector": "The latest of embeddings taken at intervals",
    "learner": "A bandit that learns which action pays most",
    "network": "One hidden layer",
    "strategy": "A pull towards the weights that the last lesson left",
    "detector": "The distance from the mean of the game's latest frames",
    "agent": "One network for all games, pulled towards its earlier weights",
    "environment": "A tiny game of catching a ball",
}
STRENGTH = 'strength: float = Field(1.0, ge=0, description="reached by --set {owner}.strength=X")'
SCALE = 'scale: int = Field(4, ge=1, le=84, description="reached by --set {owner}.scale=N")'
OPTIONS = {"agent": STRENGTH, "strategy": STRENGTH}
COMMANDS = {
    "agent": "bench --method {name}",
    "detector": "bench --stream --detector {name}",
    "environment": "eval games {name}-Catch --no-baselines",
}


def new_plugin(folder: Path, kind: str) -> None:
    """The folder's name is the component's."""
    name = folder.name
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise DellError(f"A plugin's name is a letter, then letters, digits, - and _, unlike '{name}'.")
    if taken := catalogue().components[kind].get(name):
        raise DellError(f"{taken.package} already has a {kind} called '{name}'. Choose another name.")
    if files.contents(folder):
        raise DellError(f"{folder} already exists and is not empty.")
    module = "dell_" + name.lower().replace("-", "_")
    if module == "dell_builtin":
        raise DellError("The name 'builtin' is taken by DeLL's own plugins.")
    words = {"name": name, "kind": kind, "kinds": plural(kind), "module": module, "summary": SUMMARIES[kind]}
    words["option"] = OPTIONS.get(kind, SCALE).format(owner=name if kind == "strategy" else kind)
    words["command"] = COMMANDS.get(kind, "bench --{kind} {name}").format(kind=kind, name=name)
    words["Class"] = "".join(part.capitalize() for part in re.split("[-_]", name)) + (
        "" if name.lower().endswith(kind) else kind.capitalize()
    )
    if words["Class"] == kind.capitalize():
        words["Class"] = f"My{words['Class']}"
    layout = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        f"src/{module}/__init__.py": "plain-hook" if kind == "environment" else "hook",
        f"src/{module}/{kind}.py": kind,
        f"tests/test_{module}.py": "test",
    }
    for path, template in layout.items():
        text = Template((TEMPLATES / f"{template}.txt").read_text(encoding="utf-8")).substitute(words)
        files.write_bytes(folder / path, text.encode())
    files.write_bytes(folder / "src" / module / "py.typed", b"")
