"""What every command with an output folder does round its own work: claim the folder, and write the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dellcli.config import ComponentConfig
from dellcli.registry.provenance import provenance
from dellcli.storage import files, workfolder
from dellcli.storage.files import Json


@dataclass(frozen=True, kw_only=True)
class Job:
    command: str  # as it is typed after `dell`
    report_format: str
    config: Json
    folder: Path
    components: Sequence[ComponentConfig] = ()
    device: str = "cpu"

    def envelope(self) -> Json:
        """The keys that every report has."""
        return {"config": self.config, "provenance": provenance(self.components, self.device)}

    def run(self, work: Callable[[Json], Json]) -> Json:
        """Return the folder's report. If it has none yet, `work` gets the envelope and returns the whole report."""
        path = self.folder / workfolder.REPORT
        with workfolder.claim(self.folder, self.command, self.config):
            if not path.exists():
                files.write_document(path, self.report_format, work(self.envelope()))
            return files.read_document(path, self.report_format)
