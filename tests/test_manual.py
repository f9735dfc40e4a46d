"""The help and the manual. The tutorials and the Python snippets are run in full by the tests of their subjects."""

import re
import shlex

import click
import pytest
from conftest import ROOT

from dellcli.cli.main import main

pytestmark = pytest.mark.fast

PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "plugins" / "example" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(command=main):
    yield command
    for child in getattr(command, "commands", {}).values():
        yield from commands(child)


def parse(line):
    """As far as running the command would go before its work starts."""
    command, words = main, shlex.split(line, comments=True)[1:]
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    command.make_context("dell", words)


@pytest.mark.parametrize("command", list(commands()), ids=lambda command: command.name)
def test_help_gives_each_flags_default_and_an_example_that_parses(command):
    context = click.Context(command, show_default=True)
    for option in command.params:
        if isinstance(option, click.Option) and option.name != "version":
            assert option.help and re.search(r"\[(default|required)", option.get_help_record(context)[1]), option.name
    examples = re.findall(r"^ +(dell\b.*)", command.help, re.MULTILINE)
    assert examples
    for line in examples:
        parse(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_line_parses_and_every_link_leads_somewhere(page):
    text = page.read_text()
    for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for line in re.findall(r"^(?:scripts/)?(dell .*)", re.sub(r"\\\n|\$\w+", "", block), re.MULTILINE):
            parse(line)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], anchor
