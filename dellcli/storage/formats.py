"""The version of each stored format, and the steps from each earlier version to the next."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from dellcli.errors import DellError
from dellcli.storage import migrations

Json = dict[str, Any]

# To change a format, append a function that turns a document of its latest version into one of the next.
# A format that is not listed is at version 1.
MIGRATIONS: dict[str, list[Callable[[Json], Json]]] = {
    "agent": [migrations.agent_with_links, migrations.agent_with_strategies],
}


def version(kind: str) -> int:
    return 1 + len(MIGRATIONS.get(kind, []))


def check_version(kind: str, data: Json, source: Path) -> None:
    found = data.get("format_version")
    if type(found) is not int or found < 1:
        raise DellError(f"{source} is damaged: its format_version must be a whole number from 1 up, not {found!r}.")
    if found > version(kind):
        raise DellError(
            f"{source} has format version {found}, and this DeLL reads up to version {version(kind)}. "
            "Upgrade DeLL to open it."
        )


def migrate(kind: str, data: Json, source: Path) -> Json:
    """A document of any version up to today's, as one of today's."""
    found = data["format_version"]
    try:
        for step in MIGRATIONS.get(kind, [])[found - 1 :]:
            data = step(data)
    except (KeyError, TypeError) as error:
        raise DellError(f"{source} is damaged: it is not a whole {kind} of version {found} ({error!r}).") from None
    return data | {"format_version": version(kind)}
