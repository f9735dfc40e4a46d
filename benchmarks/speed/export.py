"""An exported agent beside the one that it was made from, each in a process of its own. Linux only."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.scores.default_run import default_agent
from benchmarks.speed._small_venv import small_python
from benchmarks.tables import markdown, paragraphs
from dellcli.agent.export.writing import export_agent
from dellcli.envs.play import watch
from dellcli.storage.files import Json

USES = ["sprite"]
STEPS = 1000  # in each of the agent's games, and in one that it does not know
UNKNOWN = "Boxing"
PLAY = """
import json, pathlib, sys, time
began = time.perf_counter()
import numpy as np
import dellcli
agent, actions, first = dellcli.load_agent(sys.argv[1]), [], None
for path in sys.argv[2:]:
    with open(path, "rb") as file:
        while file.peek(1):
            actions.append(agent(np.load(file)))
            first = first or (time.perf_counter() - began, time.process_time())
step_ms = 1000 * (time.process_time() - first[1]) / len(actions)
status = pathlib.Path("/proc/self/status").read_text()
print(json.dumps({"actions": actions, "status": status, "first": first, "step_ms": step_ms}))
"""


def peak_mb(status: str) -> float:
    """From the text of a process's status file."""
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6


def measure(folder: Path) -> Json:
    agent = default_agent()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        games = [task["game"] for task in export_agent(agent, scratch / "export")["tasks"]] + [UNKNOWN]
        for game in games:
            with (scratch / game).open("wb") as file:
                for screen in watch(game, STEPS, 0, full_screen=True)[0]:
                    np.save(file, screen)
        paths = [scratch / game for game in games]
        small = small_python(scratch / "venv", scratch / "export")
        small(PLAY, scratch / "export", paths[0])  # which compiles
        runs = {
            "exported": json.loads(small(PLAY, scratch / "export", *paths)),
            "whole": json.loads(subprocess.check_output([sys.executable, "-c", PLAY, agent, *paths])),
        }
    rows = {
        kind: {"peak_mb": peak_mb(run["status"]), "processor_ms_a_step": run["step_ms"]}
        | {"first_action_seconds": run["first"][0], "first_action_processor_seconds": run["first"][1]}
        for kind, run in runs.items()
    }
    equal = float(np.mean(np.equal(runs["exported"]["actions"], runs["whole"]["actions"])))
    return {"games": games, "steps": STEPS * len(games), "equal_actions": equal} | rows


def table(result: Json) -> str:
    rows = []
    for name, run in (("The whole agent", result["whole"]), ("Its export", result["exported"])):
        start, step = run["first_action_processor_seconds"], run["processor_ms_a_step"]
        rows.append([name, f"{run['peak_mb']:.0f} MB", f"{start:.1f} s", f"{step:.1f} ms"])
    return paragraphs(
        markdown(["Agent", "Peak memory", "Processor time to the first action", "For each later action"], rows),
        f"On the same {result['steps']:,} screens, {result['equal_actions']:.1%} of their actions were equal.",
    )
