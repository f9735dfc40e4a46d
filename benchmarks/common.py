"""What the benchmark scripts share."""

import os
import subprocess
import sys
import time
from pathlib import Path

from dellcli import files
from dellcli.files import Json
from dellcli.reporting.provenance import provenance

RESULTS = Path(__file__).parent / "results"
WORK = Path(__file__).parents[1] / "runs" / "benchmarks"


def save(name: str, content: Json) -> None:
    files.write_document(RESULTS / f"{name}.json", f"benchmark-{name}", content | {"provenance": provenance()})
    print(files.to_json(content))


def measure_command(*arguments: object) -> Json:
    """Run `dell` in a process of its own, for its wall-clock time and peak memory. Linux only."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "dellcli", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"dell {' '.join(map(str, arguments))} failed.")
    return {"seconds": time.perf_counter() - started, "peak_mb": usage.ru_maxrss * 1024 / 1e6}
