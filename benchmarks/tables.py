"""Figures as Markdown."""

import textwrap
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

from dellcli.storage.files import Json

WIDTH = 120


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def paragraphs(*parts: str) -> str:
    """Tables as they are, and text wrapped as the manual is."""
    wrapper = textwrap.TextWrapper(WIDTH, break_on_hyphens=False, break_long_words=False)
    return "\n\n".join(part if part[0] == "|" else wrapper.fill(part) for part in parts)


def number(value: float, digits: int = 2) -> str:
    return f"{value:z,.{digits}f}".replace("-", "−")


def over_seeds(values: Sequence[float], digits: int = 2) -> str:
    """The mean ± the standard deviation, which is left out if it rounds to nothing."""
    mean = number(fmean(values), digits)
    spread = round(stdev(values), digits)
    return f"{mean} ± {number(spread, digits)}" if spread else mean


def mean_and_error(scores: list[float]) -> Json:
    return {"score": fmean(scores), "error": stdev(scores) / len(scores) ** 0.5, "scores": scores}


def with_error(figures: Json, key: str = "score", error: str = "error", digits: int = 0) -> str:
    return f"{number(figures[key], digits)} ± {number(figures[error], digits)}"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
