"""A table, and the formats that it is written in. Names stay text in all of them."""

import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # `dell --help` imports this module
    from dellcli.benchmark.statistics import Estimate


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""
    best: Collection[tuple[int, int]] = ()  # the cells that print sets in bold, by row and column
    name: str = ""  # by which LaTeX refers to it, if not by its title

    @classmethod
    def of(cls, title: str, records: Sequence[Mapping[str, Any]], note: str = "") -> "Table":
        """With a column for each key of any record."""
        header = list({key: None for record in records for key in record})
        return cls(title, header, [[record.get(key) for key in header] for record in records], note)

    @property
    def cells(self) -> list[list[str]]:
        return [[text(value) for value in row] for row in self.rows]

    def turned(self) -> "Table":
        """On its side, with the first column as the header."""
        header, *rows = zip(self.header, *self.cells, strict=True)
        return replace(self, header=header, rows=rows, best={(column - 1, row + 1) for row, column in self.best})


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
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def interval(estimate: "Estimate | None") -> str:
    """The value with its interval, or failing that with its standard deviation."""
    if estimate is None:
        return text(None)
    if estimate.low is not None and estimate.low != estimate.high:
        return f"{text(estimate.value)} ({text(estimate.low)} to {text(estimate.high)})"
    return text(estimate.value) + (f" ± {text(estimate.deviation)}" if estimate.deviation else "")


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


def to_csv(table: Table) -> str:
    """Numbers keep all their digits. Text that a spreadsheet would run as a formula gets an apostrophe."""

    def escape(value: Any) -> Any:
        return re.sub(r"^(?=\s*[=+\-@])", "'", text(value)) if isinstance(value, str) else value

    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(escape, row) for row in [table.header, *table.rows])
    return out.getvalue()
