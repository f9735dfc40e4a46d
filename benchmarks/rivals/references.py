"""The references of the specs `quick` and `transfer`. It also writes them to where those specs read them."""

import shutil
from pathlib import Path

from benchmarks.tables import markdown, number, over_seeds
from dellcli.config import BenchFlags
from dellcli.envs.games import DATA
from dellcli.experiments.calibrate import calibrate
from dellcli.storage.files import Json
from dellcli.storage.workfolder import REPORT

USES = ["sprite"]
FIRST_SEED = 100
SPECS = {"quick": {"learn_steps": 12_000, "seeds": 5}, "transfer": {"learn_steps": 48_000, "seeds": 3}}


def measure(folder: Path) -> Json:
    specs = {}
    for spec, budget in SPECS.items():
        steps = budget["learn_steps"]
        flags = BenchFlags(spec=spec, method="sprite", learn_steps=steps, seed=FIRST_SEED, threads=1, out=folder / spec)
        report, out = calibrate([], flags, min_only=False, dataset=None, seeds=budget["seeds"])
        shutil.copyfile(out / REPORT, DATA / "specs" / f"{spec}.json")
        specs[spec] = budget | {"games": report["games"]}
    return {"first_seed": FIRST_SEED, "specs": specs}


def table(result: Json) -> str:
    rows = []
    for spec, found in result["specs"].items():
        budget = f"{found['learn_steps']:,} steps, {found['seeds']} seeds"
        for game, reference in found["games"].items():
            points = number(reference["min_reward"], 1), over_seeds(reference["max_by_seed"], 1)
            rows.append([f"`{spec}`", game, *points, budget])
    return markdown(["Spec", "Game", "Random play, which is 0", "The default learner, which is 1", "Its lessons"], rows)
