"""A learning agent's own folder, which other programs may write to as well."""

from pathlib import Path

from dellcli.agent.saved import SavedAgent
from dellcli.errors import DellError
from dellcli.storage import files, store


class Home:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._manifest = _manifest_in(self._folder)  # as it was last read or written

    def save(self, saved: SavedAgent, folder: Path | str | None) -> None:
        """In its own folder, or in an empty one."""
        target = self._folder if folder is None else Path(folder).resolve()
        if target != self._folder and files.contents(target):
            raise DellError(f"{target} is not empty. Choose another folder.")
        with files.locked(target):
            if _manifest_in(target) not in (None, self._manifest):
                raise DellError(f"Another program has changed {target}. Keep both with `agent.save(another_folder)`.")
            saved.save(target)
            self._folder = target
            self._manifest = _manifest_in(target)


def _manifest_in(folder: Path) -> bytes | None:
    path = folder / store.MANIFEST
    return path.read_bytes() if path.exists() else None
