"""A learning agent's own folder, which other programs may write to as well, and the copies that it has made."""

from pathlib import Path

from dellcli.agent.saved import SavedAgent
from dellcli.errors import DellError
from dellcli.storage import files, store


class Home:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._manifests = {self._folder: _manifest_in(self._folder)}  # as each was last read or written

    def save(self, saved: SavedAgent, folder: Path | str | None) -> None:
        """In its own folder, or as a copy: in an empty folder, or over a copy that it made."""
        target = self._folder if folder is None else Path(folder).resolve()
        if target not in self._manifests and files.contents(target):
            raise DellError(f"{target} is not empty. Choose another folder.")
        with files.locked(target):
            if _manifest_in(target) not in (None, self._manifests.get(target)):
                raise DellError(f"Another program has changed {target}. Keep both with `agent.save(another_folder)`.")
            try:
                saved.save(target)
            finally:  # Ctrl-C may come just after the manifest is written
                self._manifests[target] = _manifest_in(target)


def _manifest_in(folder: Path) -> bytes | None:
    path = folder / store.MANIFEST
    return path.read_bytes() if path.exists() else None
