"""The power of `--until-decided` beside AdaStop's, for two methods with normal scores."""

from importlib import metadata
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.tables import markdown, number, paragraphs
from dellcli.benchmark.sequential import looks, sequential_verdicts
from dellcli.benchmark.statistics import FALSE_VERDICTS
from dellcli.experiments.sweep import MAX_SEEDS
from dellcli.storage.files import Json

USES = []
GAPS = (0, 1)  # in standard deviations
TABLES = 500
SHUFFLES = 999  # fewer than in use, which costs a little power
BATCH = 5  # of seeds, between AdaStop's looks


def ours(table: np.ndarray) -> int | None:
    """The seeds at which there is a verdict, if there is one."""
    reached = (seeds for seeds in looks(len(table)) if seeds <= MAX_SEEDS)
    return next((seeds for seeds in reached if sequential_verdicts(list(table[:, :seeds]), SHUFFLES)), None)


def adastop(table: np.ndarray, seed: int) -> int | None:
    from adastop import MultipleAgentsComparator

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


def measure(folder: Path) -> Json:
    rng = np.random.default_rng(0)
    rows = []
    for gap in GAPS:
        tables = rng.normal(size=(TABLES, 2, MAX_SEEDS)) + [[gap], [0]]
        theirs = [adastop(table, seed) for seed, table in enumerate(tables)]
        rows.append({"gap": gap, "dell": summary([ours(table) for table in tables]), "adastop": summary(theirs)})
    settings = {"tables": TABLES, "seeds": MAX_SEEDS, "adastop": metadata.version("adastop")}
    return settings | {"rows": rows}


def table(result: Json) -> str:
    equal, apart = ([row["dell"], row["adastop"]] for row in result["rows"])
    rows = [
        ["Equal methods that get a verdict", *(f"{test['decided']:.1%}" for test in equal)],
        ["Methods one standard deviation apart that get one", *(f"{test['decided']:.0%}" for test in apart)],
        ["The seeds that those take, on average", *(number(test["mean_seeds"], 1) for test in apart)],
    ]
    return paragraphs(
        markdown(["Test", "DeLL", f"AdaStop {result['adastop']}"], rows),
        f"Both tests judged the same {result['tables']} pairs, with up to {result['seeds']} seeds of each method. "
        f"AdaStop looked after every {BATCH} seeds.",
    )
