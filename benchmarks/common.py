"""What the benchmark scripts share."""

import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean, stdev

from dellcli.registry.provenance import provenance
from dellcli.storage import files
from dellcli.storage.files import Json

RESULTS = Path(__file__).parent / "results"
WORK = Path(__file__).parents[1] / "runs" / "benchmarks"


def save(name: str, content: Json) -> None:
    files.write_document(RESULTS / f"{name}.json", f"benchmark-{name}", content | {"provenance": provenance()})
    print(files.to_json(content))


def mean_and_error(scores: list[float]) -> Json:
    return {"score": fmean(scores), "error": stdev(scores) / len(scores) ** 0.5}


# A child's ru_maxrss starts at its parent's, so the child reports its own peak.
WATCHED = """
import atexit, pathlib
from dellcli.cli.main import main
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text()))
main()
"""


def peak_mb(status: str) -> float:
    """From the text of a Linux process's status file."""
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6


def measure_command(*arguments: object) -> Json:
    """Run `dell` in a process of its own, for its wall-clock time and peak memory."""
    started, command = time.perf_counter(), [sys.executable, "-c", WATCHED, *map(str, arguments)]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    return {"seconds": time.perf_counter() - started, "peak_mb": peak_mb(result.stdout)}
