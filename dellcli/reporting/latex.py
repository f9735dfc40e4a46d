"""A table as LaTeX that needs no package and fits a page. Names stay text."""

import re
import string
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dellcli.reporting.table import Table, text

ESCAPES = {character: "\\" + character for character in "&%$#_{}"}
ESCAPES |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
ESCAPES |= {"[": "{[}", "]": "{]}", "*": "{*}", "“": "``", "”": "''"}

# In points, for \footnotesize in the class `article`.
PAGE_WIDTH = 345
PAGE_LINES = 36
WIDTHS = (  # of a character, on the wide side. A digit's is that in bold
    dict.fromkeys(string.ascii_lowercase + "_", 4.8)
    | dict.fromkeys(string.digits, 5.0)
    | dict.fromkeys(string.ascii_uppercase, 6.7)
    | dict.fromkeys(" .,'ilfj", 3.2)
    | dict.fromkeys("()rst", 3.8)
    | dict.fromkeys("mw±=-", 7.2)
    | dict.fromkeys("MW", 8.8)
)
WIDE = 8.8  # any other character
HEADING, NOTE = 11, 40  # the characters in a line, or for a note in a word

Lines = list[str]


class Layout(NamedTuple):
    letters: int  # in a line of a cell
    stacked: bool  # whether a figure's interval or deviation stands beneath it
    padding: int  # points, on each side of a cell


# From the roomiest. A table that none of them fits is cut in the second.
LAYOUTS = (Layout(26, False, 4), Layout(26, True, 4), Layout(18, True, 3), Layout(12, True, 2))


def to_latex(tables: Sequence[Table], prefix: str) -> str:
    """Each table gets the label tab:PREFIX-NAME. A name that comes again, as in a second group, gets a number."""
    seen: Counter[str] = Counter()
    written = []
    for table in tables:
        label = re.sub(r"[^a-z0-9]+", "-", f"{prefix}-{table.name or table.title}".lower()).strip("-")
        seen[label] += 1
        written.append(_floats(table, f"tab:{label}-{seen[label]}" if seen[label] > 1 else f"tab:{label}"))
    return "\n".join(written)


def _floats(table: Table, label: str) -> str:
    """One that is too wide or too long for a page is cut into several, each of which repeats the names."""
    table, layout = _arranged(table)
    head, *body = _cells(table, layout)
    widths = _widths([head, *body], layout.padding)
    heights = [max(map(len, row)) for row in body]
    floats: list[Lines] = []
    for across in _runs(widths[1:], PAGE_WIDTH - widths[0]):
        columns = [0, *(column + 1 for column in across)]
        for down in _runs(heights, PAGE_LINES - max(map(len, head))):
            lines = [
                [_cell(body[row][column], column, (row, column) in table.best) for column in columns] for row in down
            ]
            title = _note(table.title)
            caption = rf"\caption{{{title}, continued}}" if floats else rf"\caption{{{title}}}\label{{{label}}}"
            headings = [_cell(head[column], column, False) for column in columns]
            floats.append(_float(caption, headings, lines, layout.padding))
    note = f"{table.note} Bold marks the best mean, and is no verdict." if table.best else table.note
    if note:
        floats[-1].append(rf"\par\smallskip\raggedright {_note(note)}\par")
    return "".join("\n".join([*lines, r"\end{table}", ""]) for lines in floats)


def _arranged(table: Table) -> tuple[Table, Layout]:
    """The roomiest way to fit the page's width. A table of few rows may do so on its side."""
    for form in (table, table.turned()):
        for layout in LAYOUTS:
            if sum(_widths(_cells(form, layout), layout.padding)) <= PAGE_WIDTH:
                return form, layout
    return table, LAYOUTS[1]


def _cells(table: Table, layout: Layout) -> list[list[Lines]]:
    """The lines of each cell, with the headings as the first row."""
    head = [textwrap.wrap(text(name), HEADING, break_long_words=False) for name in table.header]
    rows = [[[part for line in lines for part in _wrapped(line, layout.letters)] for lines in head]]
    for name, *others in table.cells:
        parts = [_stacked(cell) if layout.stacked else [cell] for cell in others]
        figures = [[line for part in cell for line in _wrapped(part, layout.letters)] for cell in parts]
        rows.append([_wrapped(name, layout.letters), *figures])
    return rows


def _wrapped(cell: str, letters: int) -> Lines:
    """A setting may break after its dot or its sign. A word is cut only so that any two columns fit side by side."""
    lines = [""]
    for word in re.split(r"(?<=[ =])|(?<=[a-z]\.)(?=[a-z])", cell):
        if len((lines[-1] + word).strip()) > letters and lines[-1]:
            lines.append("")
        lines[-1] += word
    tries = (
        [part for line in lines for part in textwrap.wrap(line, most)] for most in range(LAYOUTS[0].letters, 0, -1)
    )
    return next(parts for parts in tries if _width(parts) <= PAGE_WIDTH / 2 - 2 * LAYOUTS[0].padding)


def _stacked(cell: str) -> Lines:
    return re.split(r"(?<=\d) (?=[(±])", cell)


def _widths(rows: list[list[Lines]], padding: int) -> list[float]:
    columns = zip(*rows, strict=True)
    return [2 * padding + _width([line for cell in column for line in cell]) for column in columns]


def _width(lines: Lines) -> float:
    return max((sum(WIDTHS.get(character, WIDE) for character in line) for line in lines), default=0)


def _runs(sizes: Sequence[float], room: float) -> Iterator[range]:
    """Neighbours that fit the room together."""
    start = 0
    for place in range(1, len(sizes)):
        if sum(sizes[start : place + 1]) > room:
            yield range(start, place)
            start = place
    yield range(start, len(sizes))


def _escape(words: str) -> str:
    escaped = "".join(ESCAPES.get(character, character) for character in text(words))
    return re.sub(r"(?<![^ (])-(?=\d)", "$-$", escaped)  # a minus sign, and no hyphen


def _note(words: str) -> str:
    """A long word, such as a path, may break."""
    return " ".join(r"\allowbreak{}".join(map(_escape, textwrap.wrap(word, NOTE))) for word in words.split())


def _cell(lines: Lines, column: int, bold: bool) -> str:
    escaped = [rf"\textbf{{{_escape(line)}}}" if bold else _escape(line) for line in lines]
    if len(escaped) < 2:
        return "".join(escaped)
    return rf"\begin{{tabular}}[t]{{@{{}}{'r' if column else 'l'}@{{}}}}" + r"\\".join(escaped) + r"\end{tabular}"


def _float(caption: str, head: Lines, rows: list[Lines], padding: int) -> Lines:
    """All but its last line."""
    return [
        r"\begin{table}[htbp]",
        caption,
        rf"\smallskip\centering\footnotesize\setlength{{\tabcolsep}}{{{padding}pt}}",
        rf"\begin{{tabular}}{{l{'r' * (len(head) - 1)}}}",
        r"\hline",
        " & ".join(head) + r" \\",
        r"\hline",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\hline",
        r"\end{tabular}",
    ]
