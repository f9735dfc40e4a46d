"""Refusing a flag that takes one value and is given two. click would keep the last, without a word."""

import copy
from contextlib import suppress
from typing import Any

import click


def refuse_repeats(command: click.Command | None, words: list[str]) -> None:
    """`words` are the whole command line, since a flag such as --registry may stand before a subcommand and after."""
    given: dict[str, list[Any]] = {}
    while command:
        options, words = _read(command, words)
        for option, values in options:
            flag = "/".join([option.opts[0], *option.secondary_opts])
            given[flag] = list(dict.fromkeys([*given.get(flag, []), *values]))
            if len(given[flag]) > 1:
                both = "both ways" if option.is_flag else f"both {given[flag][0]} and {given[flag][1]}"
                raise click.UsageError(f"{flag} takes one value, and is given {both}. Leave one out.")
        command = command.commands.get(words[0]) if isinstance(command, click.Group) and words else None
        words = words[1:]


def _read(command: click.Command, words: list[str]) -> tuple[list[tuple[click.Option, list[Any]]], list[str]]:
    """Each option of one value with all that it was given, and the words that are left for a subcommand."""
    options = [each for each in command.params if isinstance(each, click.Option)]
    repeatable: list[Any] = [copy.copy(each) for each in options]
    for each in repeatable:
        each.multiple = True
    parser = click.Command(None, params=repeatable).make_parser(click.Context(command))
    with suppress(click.UsageError):  # the real parser says it
        values, rest, _ = parser.parse_args(list(words))
        return [(each, values.get(str(each.name), [])) for each in options if not each.multiple], rest
    return [], []
