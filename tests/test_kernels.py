"""Compiled kernels follow their source, and their cache costs only time."""

import os
import subprocess
import sys
from pathlib import Path

OUTER = "from dellcli.rl import kernel\nfrom inner import SIZE\n@kernel\ndef size(): return SIZE\n"
PROGRAM = "import outer; print(outer.size(), len(outer.size.stats.cache_hits))"


def run(**variables):
    """The kernel's result, and whether it came from the cache."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("NUMBA", "XDG"))}
    command = [sys.executable, "-B", "-c", PROGRAM]
    return [*map(int, subprocess.check_output(command, env=environment | variables).split())]


def test_an_edit_of_another_file_and_a_damaged_cache_both_compile_again():
    Path("outer.py").write_text(OUTER)
    Path("inner.py").write_text("SIZE = 1")
    assert run() == [1, 0]
    Path("inner.py").write_text("SIZE = 2")
    assert run() == [2, 0]
    (index,) = Path().rglob("*.nbi")
    index.write_bytes(b"")
    assert run() == [2, 0] and run() == [2, 1]


def test_a_kernel_runs_where_no_cache_can_be_written():
    """A plain file stands where each folder would be made, which stops root too."""
    Path("outer.py").write_text(OUTER)
    Path("inner.py").write_text("SIZE = 1")
    Path("__pycache__").touch()
    assert run(HOME=str(Path("__pycache__").resolve())) == [1, 0]
