"""What the benchmark scripts share."""

import math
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


def lead_kept(there: Json, chance_there: Json, at_home: Json, chance_at_home: Json) -> Json:
    """The lead over random play in another setting, as a share of that at home. Each is as `mean_and_error` gives."""
    lead = at_home["score"] - chance_at_home["score"]
    share = (there["score"] - chance_there["score"]) / lead
    is_shared = chance_there is chance_at_home
    of_chance = (
        [(1 - share) * chance_there["error"]] if is_shared else [chance_there["error"], share * chance_at_home["error"]]
    )
    errors = there["error"], share * at_home["error"], *of_chance
    return {"lead_kept": share, "lead_kept_error": math.hypot(*errors) / abs(lead)}


def mean_lead_kept(games: list[Json]) -> Json:
    error = math.hypot(*(game["lead_kept_error"] for game in games)) / len(games)
    return {"lead_kept": fmean(game["lead_kept"] for game in games), "lead_kept_error": error}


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
