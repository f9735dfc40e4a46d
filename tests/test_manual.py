"""The help and the manual. The tutorials and the Python snippets are run in full by the tests of their subjects."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from conftest import ROOT

import dellcli.rl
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
def test_every_command_line_parses(page):
    text = page.read_text()
    for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for line in re.findall(r"^(?:scripts/)?(dell .*)", re.sub(r"\\\n|\$\w+", "", block), re.MULTILINE):
            parse(line)


def build_site(folder, text):
    """From a copy of the checkout's pages, with some text added to the glossary."""
    for name in ("scripts", "docs", "benchmarks", "dellcli", "plugins"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", "*.safetensors"))
    for path in filter(Path.is_file, ROOT.iterdir()):
        shutil.copy(path, folder)
    with (folder / "docs" / "glossary.md").open("a") as page:
        page.write(text)
    return subprocess.run([sys.executable, "-m", "mkdocs", "build"], cwd=folder, capture_output=True, text=True)


def test_the_site_has_every_public_name_and_every_command_and_fails_on_a_dead_link(tmp_path):
    built = build_site(tmp_path / "checkout", "\n[A page](nowhere.md) and [a heading](specs.md#nothing).\n")
    warnings = re.findall("WARNING +-.*", built.stderr)
    assert built.returncode == 1 and len(warnings) == 2, built.stderr
    assert "nowhere.md" in warnings[0] and "#nothing" in warnings[1]

    index = json.loads((tmp_path / "checkout" / "build" / "site" / "search" / "search_index.json").read_text())
    found = {entry["location"].partition("#")[2] for entry in index["docs"]}
    assert {f"{module.__name__}.{name}" for module in (dellcli, dellcli.rl) for name in module.__all__} <= found
    assert {"dellcli.interfaces.Encoder.embed", "dellcli.interfaces.GymnasiumEnvironment", "dell-agent-drive"} <= found
