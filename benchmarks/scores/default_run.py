"""The README's benchmark command on three seeds. It is timed, so let nothing else run."""

import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import fmean

import dellcli
from benchmarks.leaderboard import publish
from benchmarks.measurements import Measurement
from benchmarks.tables import markdown, number, over_seeds, paragraphs
from dellcli.storage import workfolder
from dellcli.storage.files import Json

USES = ["sprite"]
FLAGS = "--alpha 5 --beta 10"
SEEDS = (1, 2, 3)


def timed_bench(flags: str, folder: Path) -> Json:
    shutil.rmtree(folder, ignore_errors=True)  # a resumed run would be timed short
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "dellcli", "bench", *flags.split(), "--out", folder], check=True)
    return {"seconds": time.perf_counter() - started}


def finished(seed: int, folder: Path) -> Json:
    return workfolder.once(
        folder, f"seed{seed}", partial(timed_bench, f"{FLAGS} --seed {seed}", folder / f"seed{seed}")
    )


def default_agent() -> Path:
    """That of the first seed, which other measurements play."""
    folder = Measurement("scores/default_run").folder()
    finished(SEEDS[0], folder)
    return folder / f"seed{SEEDS[0]}"


def measure(folder: Path) -> Json:
    timed_bench("--alpha 1 --beta 1 --preset smoke", folder / "smoke")  # so that compiling the kernels is not timed
    seconds = [finished(seed, folder)["seconds"] for seed in SEEDS]
    runs = [folder / f"seed{seed}" for seed in SEEDS]
    scores = dellcli.load_results(runs).scores.groupby("game", sort=False)
    games = {game: rows[["final_score", "final_normalised"]].to_dict("list") for game, rows in scores}
    return {"flags": FLAGS, "seconds": seconds, "games": games} | publish(runs, "default")


def of_each_seed(result: Json, metric: str) -> list[float]:
    return [run[metric] for run in result["methods"]["sprite"]]


def table(result: Json) -> str:
    def figure(metric: str, digits: int = 2) -> str:
        return over_seeds(of_each_seed(result, metric), digits)

    rows = [
        [game, over_seeds(scores["final_score"], 0), over_seeds(scores["final_normalised"])]
        for game, scores in result["games"].items()
    ]
    rows.append(["The mean, `final_TNMR`", "", figure("final_TNMR")])
    rows.append(["The mean of the middle three, `final_TNMR_trimmed`", "", f"**{figure('final_TNMR_trimmed')}**"])
    minutes = over_seeds([seconds / 60 for seconds in result["seconds"]], 1)
    return paragraphs(
        markdown(["Game", "Points", "Normalised score"], rows),
        f"That is over {len(result['seconds'])} seeds. The mapper named "
        f"{fmean(of_each_seed(result, 'identification_accuracy')):.0%} of the revisits right, and `forgetting` was "
        f"{figure('forgetting')}. The agent ended at {figure('MS', 1)} MB, with a buffer of {figure('BS', 0)} KB. "
        f"A run took {minutes} minutes, and at most {number(max(of_each_seed(result, 'peak_mb')) / 1000, 1)} GB "
        "of memory in a lesson.",
    )
