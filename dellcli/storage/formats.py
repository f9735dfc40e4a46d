"""The version of each stored format, and the steps from each earlier version to the next."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from dellcli.errors import DellError

Json = dict[str, Any]

# To change a format, append a function that turns a document of its latest version into one of the next.
# A format that is not listed is at version 1.
MIGRATIONS: dict[str, list[Callable[[Json], Json]]] = {
    "agent": [lambda data: data],  # version 2 may link to a shared tensor in place of storing it again
}


def version(kind: str) -> int:
    return 1 + len(MIGRATIONS.get(kind, []))


def migrate(kind: str, data: Json, source: Path) -> Json:
    """A document of any version up to today's, as one of today's."""
    found, latest = data.get("format_version"), version(kind)
    if type(found) is not int or not 1 <= found <= latest:
        raise DellError(
            f"{source} has format version {found}, and this DeLL reads up to version {latest}. Upgrade DeLL to open it."
        )
    try:
        for step in MIGRATIONS.get(kind, [])[found - 1 :]:
            data = step(data)
    except (KeyError, TypeError) as error:
        raise DellError(f"{source} is damaged: it is not a whole {kind} of version {found} ({error!r}).") from None
    return data | {"format_version": latest}
