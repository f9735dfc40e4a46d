"""A table as LaTeX that needs no package and fits a page. Names stay text."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from dellcli.reporting.table import Table, text

ESCAPES = {character: "\\" + character for character in "&%$#_{}"}
ESCAPES |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
ESCAPES |= {"[": "{[}", "]": "{]}", "*": "{*}", "“": "``", "”": "''"}

# In points, for \footnotesize in the class `article`.
PAGE_WIDTH = 345
PADDING = 4  # on each side of a cell
NARROW, USUAL, WIDE = 2.9, 4.6, 8.8  # a character
PAGE_LINES = 36
HEADING, CELL, NOTE = 11, 26, 40  # the characters in a line, or for a note in a word

Lines = list[str]


def to_latex(table: Table) -> str:
    """One that is too wide or too long for a page is cut into several, each of which repeats the names."""
    head = [textwrap.wrap(text(name), HEADING, break_long_words=False) for name in table.header]
    head = [[part for line in lines for part in _wrapped(line)] for lines in head]
    body = [[_wrapped(cell) for cell in row] for row in table.cells]
    if sum(_widths([head, *body])) > PAGE_WIDTH:
        body = [[row[0], *map(_stacked, row[1:])] for row in body]
    widths = _widths([head, *body])
    heights = [max(map(len, row)) for row in body]
    floats: list[Lines] = []
    for across in _runs(widths[1:], PAGE_WIDTH - widths[0]):
        columns = [0, *(column + 1 for column in across)]
        for down in _runs(heights, PAGE_LINES - max(map(len, head))):
            lines = [
                [_cell(body[row][column], column, (row, column) in table.best) for column in columns] for row in down
            ]
            title = f"{table.title}, continued" if floats else table.title
            floats.append(_float(title, [_cell(head[column], column, False) for column in columns], lines))
    note = f"{table.note} Bold marks the best mean, and is no verdict." if table.best else table.note
    if note:
        floats[-1].append(rf"\par\smallskip\raggedright {_note(note)}\par")
    return "".join("\n".join([*lines, r"\end{table}", ""]) for lines in floats)


def _wrapped(cell: str) -> Lines:
    """So that any two columns fit side by side."""
    tries = (textwrap.wrap(cell, letters, break_on_hyphens=False) for letters in range(CELL, 0, -1))
    return next(lines for lines in tries if _width(lines) <= PAGE_WIDTH / 2)


def _stacked(lines: Lines) -> Lines:
    """With a figure's interval or deviation beneath it."""
    return [part for line in lines for part in re.split(r"(?<=\d) (?=[(±])", line)]


def _widths(rows: list[list[Lines]]) -> list[float]:
    return [_width([line for cell in column for line in cell]) for column in zip(*rows, strict=True)]


def _width(lines: Lines) -> float:
    """Of a column. It errs on the wide side, since a line may be bold."""

    def points(character: str) -> float:
        if character in " .,()il":
            return NARROW
        return USUAL if character.isascii() and not character.isupper() and character not in "mw%=+<>&#@" else WIDE

    return 2 * PADDING + 1.08 * max((sum(map(points, line)) for line in lines), default=0)


def _runs(sizes: Sequence[float], room: float) -> Iterator[range]:
    """Neighbours that fit the room together."""
    start = 0
    for place in range(1, len(sizes)):
        if sum(sizes[start : place + 1]) > room:
            yield range(start, place)
            start = place
    yield range(start, len(sizes))


def _escape(words: str) -> str:
    return "".join(ESCAPES.get(character, character) for character in text(words))


def _note(words: str) -> str:
    """A long word, such as a path, may break."""
    return " ".join(r"\allowbreak{}".join(map(_escape, textwrap.wrap(word, NOTE))) for word in words.split())


def _cell(lines: Lines, column: int, bold: bool) -> str:
    escaped = [rf"\textbf{{{_escape(line)}}}" if bold else _escape(line) for line in lines]
    if len(escaped) < 2:
        return "".join(escaped)
    return rf"\begin{{tabular}}[t]{{@{{}}{'r' if column else 'l'}@{{}}}}" + r"\\".join(escaped) + r"\end{tabular}"


def _float(title: str, head: Lines, rows: list[Lines]) -> Lines:
    """All but its last line."""
    return [
        r"\begin{table}[htbp]",
        rf"\caption{{{_note(title)}}}",
        rf"\smallskip\centering\footnotesize\setlength{{\tabcolsep}}{{{PADDING}pt}}",
        rf"\begin{{tabular}}{{l{'r' * (len(head) - 1)}}}",
        r"\hline",
        " & ".join(head) + r" \\",
        r"\hline",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\hline",
        r"\end{tabular}",
    ]
