"""A table, and the formats that it is written in. Names stay text in all of them."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dellcli.benchmark.statistics import Estimate

LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "[": "{[}",
    "]": "{]}",
}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "*": "{*}", "±": r"$\pm$"}
LATEX |= {"“": "``", "”": "''"}
LATEX |= {character: "\\" + character for character in "&%$#_{}"}


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""

    @property
    def cells(self) -> list[list[str]]:
        return [[text(value) for value in row] for row in self.rows]


def text(value: Any) -> str:
    """About three figures of a number, and text on one line."""
    if value is None:
        return "-"
    if isinstance(value, float):
        decimals = 0 if abs(value) >= 100 or value.is_integer() else 1 if abs(value) >= 10 else 3
        return f"{value:z,.{decimals}f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "".join(character if character.isprintable() else " " for character in str(value))


def quoted(name: str) -> str:
    """A name in a sentence. Methods are called "clear" or "random", which would read as words."""
    return f"“{text(name)}”"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def interval(estimate: Estimate | None) -> str:
    if estimate is None or estimate.low is None or estimate.low == estimate.high:
        return text(estimate and estimate.value)
    return f"{text(estimate.value)} ({text(estimate.low)} to {text(estimate.high)})"


def to_markdown(table: Table) -> str:
    def escape(words: str) -> str:
        return re.sub(r"([\\`*\[\]<>|&~$]|(?<![a-zA-Z])_|_(?![a-zA-Z]))", r"\\\1", text(words))

    lines = [
        map(escape, table.header),
        ["---"] * len(table.header),
        *(map(escape, row) for row in table.cells),
    ]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"**{escape(table.title)}**\n\n{body}\n" + (f"\n{escape(table.note)}\n" if table.note else "")


def to_latex(table: Table) -> str:
    def escape(words: str) -> str:
        return "".join(LATEX.get(character, character) for character in text(words))

    head, *rows = (" & ".join(map(escape, row)) + r" \\" for row in [table.header, *table.cells])
    caption = escape(f"{table.title}. {table.note}".strip())
    lines = [
        r"\begin{table}",
        rf"\caption{{{caption}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
    ]
    return "\n".join([*lines, r"\hline", head, r"\hline", *rows, r"\hline", r"\end{tabular}", r"\end{table}", ""])


def to_csv(table: Table) -> str:
    """Numbers keep all their digits. Text that a spreadsheet would run as a formula gets an apostrophe."""

    def escape(value: Any) -> Any:
        return re.sub(r"^(?=\s*[=+\-@])", "'", text(value)) if isinstance(value, str) else value

    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(escape, row) for row in [table.header, *table.rows])
    return out.getvalue()
