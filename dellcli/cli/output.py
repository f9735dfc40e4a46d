"""Results on stdout."""

from collections.abc import Iterable

import click
import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from dellcli.reporting.table import Table
from dellcli.storage import files
from dellcli.storage.files import Json

UNLIMITED = 10_000


def show(document: Json, as_json: bool, tables: Iterable[Table] = (), closing: str = "") -> None:
    if as_json:
        click.echo(
            files.to_json(document).encode(errors="backslashreplace"), nl=False
        )  # UTF-8, whatever the console's is
        return
    for table in tables:
        _print(table)
    if closing:
        click.echo(closing)


def _print(table: Table) -> None:
    """A figure is never cut to fit: a table that is too wide for the terminal is turned on its side, or runs over."""
    console, header, rows = Console(width=UNLIMITED, highlight=False), list(table.header), table.cells
    width = sum(max(map(len, column)) + 3 for column in zip(header, *rows, strict=True))
    if console.is_terminal and width > Console().width and len(rows) + 1 < len(header):
        header, *rows = map(list, zip(header, *rows, strict=True))
    grid = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        grid.add_column(Text(name))
    for row in rows:
        grid.add_row(*map(Text, row))
    console.print(Text(table.title, "bold"))
    console.print(grid)
    console.print(Text(f"{table.note}\n" if table.note else ""))
