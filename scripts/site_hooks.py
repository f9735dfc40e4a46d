"""The hooks by which MkDocs builds the manual."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from dellcli.cli.main import main

ROOT = Path(__file__).parents[1]
COMMANDS = "<!-- commands -->"
PUBLISHED = (
    "*.md",
    "docs/*",
    "benchmarks/leaderboard.md",
    "benchmarks/results/*/*.json",
    "plugins/example/README.md",
    "CITATION.cff",
    "LICENSE",
    "registry.toml",
    "dellcli/data/report.schema.json",
    "dellcli/interfaces.py",
    "dellcli/rl/__init__.pyi",
)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """The site is laid out as the repository is, so that every link works in both."""
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path.relative_to(ROOT).as_posix() for pattern in PUBLISHED for path in sorted(ROOT.glob(pattern))]
    return Files([*theme, *(File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths)])


def on_page_markdown(markdown: str, **others: Any) -> str:
    if COMMANDS not in markdown:
        return markdown
    context = click.Context(main, info_name="dell", terminal_width=100, **main.context_settings)
    return markdown.replace(COMMANDS, "\n\n".join(help_sections(context)))


def help_sections(context: click.Context) -> Iterator[str]:
    """The help of a command, and of each one under it."""
    is_nested = context.command_path.count(" ") > 1
    yield f"{'###' if is_nested else '##'} {context.command_path}\n\n```text\n{context.get_help()}\n```"
    for name, command in getattr(context.command, "commands", {}).items():
        yield from help_sections(click.Context(command, context, name))
