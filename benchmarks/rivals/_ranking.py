"""A comparison of methods as Markdown."""

from statistics import fmean

from benchmarks.tables import listed, markdown, number, over_seeds
from dellcli.storage.files import Json


def ranking(result: Json, metrics: dict[str, int]) -> str:
    """`metrics` has the digits of each column. The first one orders the rows."""
    first = next(iter(metrics))
    rows = []
    for method, runs in sorted(result["methods"].items(), key=lambda item: -fmean(run[first] for run in item[1])):
        figures = [over_seeds([run[metric] for run in runs], digits) for metric, digits in metrics.items()]
        size = fmean(run["MS"] + run["BS"] / 1000 for run in runs)
        rows.append([f"`{method}`", len(runs), *figures, f"{number(size, 1)} MB"])
    return markdown(["Method", "Seeds", *(f"`{metric}`" for metric in metrics), "Size"], rows)


def verdicts(result: Json, metric: str) -> str:
    leads = [
        f"`{method}` is ahead of {listed(f'`{other}`' for other in others)} beyond noise."
        for method, others in result["ahead_of"][metric].items()
        if others
    ]
    if not leads:
        return f"In `{metric}`, no pair has a verdict."
    return f"In `{metric}`, {' '.join(leads)} No other pair has a verdict."
