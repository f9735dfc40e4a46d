"""The version of a package that is running. An editable install's record keeps the one that was installed."""

import functools
import json
import sys
from importlib import metadata
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import tomli
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parents[2]  # where DeLL's pyproject.toml lies, if it runs from its source


@functools.cache
def version_of(package: str, module: str = "") -> str:
    """A source that does not state it in its pyproject.toml may do so as the `__version__` of `module`'s package."""
    installed = metadata.distribution(package)
    source = CHECKOUT if package == "dellcli" else _editable_source(installed)
    if source is None:
        return installed.version
    top = sys.modules.get((module or package).partition(".")[0])
    return str(_stated_version(source, package) or getattr(top, "__version__", installed.version))


def _editable_source(installed: metadata.Distribution) -> Path | None:
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    return Path(url2pathname(urlparse(origin["url"]).path)) if origin.get("dir_info", {}).get("editable") else None


def _stated_version(source: Path, package: str) -> str | None:
    try:
        stated = tomli.loads((source / "pyproject.toml").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return None
    project = stated.get("project") or stated.get("tool", {}).get("poetry", {})
    return project.get("version") if canonicalize_name(project.get("name", "")) == canonicalize_name(package) else None
