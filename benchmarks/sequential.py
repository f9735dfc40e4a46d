"""The power of `--until-decided` beside AdaStop's, for two methods with normal scores and up to 20 seeds of each.

It needs `pip install adastop`.
"""

from importlib import metadata
from statistics import fmean

import numpy as np
from adastop import MultipleAgentsComparator
from common import save

from dellcli.benchmark.sequential import looks, sequential_verdicts
from dellcli.benchmark.statistics import FALSE_VERDICTS
from dellcli.experiments.sweep import MAX_SEEDS
from dellcli.storage.files import Json

GAPS = (0, 1)  # in standard deviations
TABLES = 500
SHUFFLES = 999  # fewer than in use, which costs a little power
BATCH = 5  # of seeds, between AdaStop's looks


def ours(table: np.ndarray) -> int | None:
    """The seeds at which there is a verdict, if there is one."""
    reached = (seeds for seeds in looks(len(table)) if seeds <= MAX_SEEDS)
    return next((seeds for seeds in reached if sequential_verdicts(list(table[:, :seeds]), SHUFFLES)), None)


def adastop(table: np.ndarray, seed: int) -> int | None:
    test = MultipleAgentsComparator(n=BATCH, K=MAX_SEEDS // BATCH, alpha=FALSE_VERDICTS, seed=seed)
    for seeds in range(BATCH, MAX_SEEDS + 1, BATCH):
        test.partial_compare(dict(enumerate(table[:, :seeds])), verbose=False)
        if {"larger", "smaller"} & set(test.decisions.values()):
            return seeds
    return None


def summary(stops: list[int | None]) -> Json:
    return {
        "decided": fmean(stop is not None for stop in stops),
        "mean_seeds": fmean(stop or MAX_SEEDS for stop in stops),
    }


def main() -> None:
    rng = np.random.default_rng(0)
    rows = []
    for gap in GAPS:
        tables = rng.normal(size=(TABLES, 2, MAX_SEEDS)) + [[gap], [0]]
        theirs = [adastop(table, seed) for seed, table in enumerate(tables)]
        rows.append({"gap": gap, "dell": summary([ours(table) for table in tables]), "adastop": summary(theirs)})
    settings = {"tables": TABLES, "level": FALSE_VERDICTS, "adastop": metadata.version("adastop")}
    save("sequential", settings | {"rows": rows})


if __name__ == "__main__":
    main()
