"""Installing and removing plugin packages, with pip or, where the environment has none, uv."""

import importlib.util
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from dellcli.errors import DellError, suggest
from dellcli.registry.catalogue import catalogue


def install(target: str, editable: bool = False) -> None:
    # To pip, a bare word is a name on the index even when a folder here has that name.
    target = str(Path(target).resolve()) if Path(target).exists() else target
    if target.startswith("-"):
        raise DellError(f"'{target}' is not a package's name, path or URL.")
    _installer("install", *["--editable"] * editable, target)


def package_of(name: str) -> str:
    """The plugin package that `name` names, or that offers a component of that name."""
    names = [point.dist.name for point in metadata.entry_points(group="dell") if point.dist]
    packages = {canonicalize_name(each): each for each in names}
    owners = [each[name].package for each in catalogue().components.values() if name in each]
    for candidate in map(canonicalize_name, [name, *owners]):
        if candidate in packages:
            return packages[candidate]
    raise DellError(f"'{name}' is not an installed plugin package.{suggest(name, packages.values())}")


def uninstall(package: str) -> None:
    _installer("uninstall", package)


def _installer(verb: str, *arguments: str) -> None:
    if importlib.util.find_spec("pip"):
        command = [sys.executable, "-m", "pip", verb, *["--yes"] * (verb == "uninstall")]
    elif uv := shutil.which("uv"):
        command = [uv, "pip", verb, "--python", sys.executable]
    else:
        raise DellError("This environment has neither pip nor uv. `python -m ensurepip` adds pip.")
    if subprocess.run([*command, *arguments], stdout=sys.__stderr__).returncode:
        raise DellError(f"Could not {verb} {arguments[-1]}. The installer's message is above.")
