"""A virtual environment that holds only DeLL and what an export's requirements.txt leads to."""

import os
import subprocess
import sysconfig
import venv
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


def small_python(folder: Path, export: Path) -> Callable[..., str]:
    """A function that runs a program there, and returns what it printed. The packages are linked, not installed."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    due, linked = (export / "requirements.txt").read_text().splitlines(), set()
    while due:
        wanted = Requirement(due.pop())
        if wanted.name not in linked and (not wanted.marker or wanted.marker.evaluate({"extra": ""})):
            linked.add(wanted.name)
            due += metadata.requires(wanted.name) or []
    for name in [*linked, "dellcli"]:
        held = metadata.distribution(name)
        for top in {file.parts[0] for file in held.files} - {"..", "__pycache__"}:
            if (name != "dellcli" or top.endswith(".dist-info")) and not (packages / top).exists():
                (packages / top).symlink_to(held.locate_file(top))
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "plugins")])}

    def run(program: str, *arguments: object) -> str:
        command = [folder / "bin" / "python", "-c", program, *map(str, arguments)]
        return subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True, check=True).stdout

    return run
