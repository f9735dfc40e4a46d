"""`dell plugins`."""

from pathlib import Path

import click

from dellcli.cli import flags
from dellcli.cli.output import show
from dellcli.config import PLUGIN_KINDS
from dellcli.errors import DellError
from dellcli.registry import install as installer
from dellcli.registry.catalogue import Component, catalogue
from dellcli.registry.scaffold import SUMMARIES, new_plugin
from dellcli.reporting.table import Table
from dellcli.runtime.shell import command_line
from dellcli.storage import files
from dellcli.storage.files import Json


@click.group(invoke_without_command=True)
@flags.together(flags.registry, flags.as_json)
@click.pass_context
def plugins(ctx: click.Context, as_json: bool) -> None:
    """List, write, install and check components.

    \b
    Example:
      dell plugins
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_plugins, as_json=as_json)


def _describe(name: str, component: Component) -> Json:
    listed = {"kind": component.kind, "name": name, "package": component.package, "version": component.version}
    try:
        fields = component.options().model_fields
    except DellError as error:
        return listed | {"summary": f"Broken: {error}", "options": {}}
    options = {
        key: {
            "default": None if field.is_required() else _plain(field.get_default(call_default_factory=True)),
            "description": field.description,
        }
        for key, field in fields.items()
    }
    return listed | {"summary": component.entry.summary, "options": options}


def _plain(value: object) -> object:
    return value if isinstance(value, str | int | float | None) else str(value)


@plugins.command("list")
@flags.together(flags.registry, flags.as_json)
def list_plugins(as_json: bool) -> None:
    """Show the components with their options, the methods and the presets.

    \b
    Example:
      dell plugins list --json
    """
    found = catalogue()
    parts = [_describe(name, each) for kind in found.components.values() for name, each in kind.items()]
    options = [
        [
            part["kind"],
            part["name"],
            " ".join(f"{key}={option['default']}" for key, option in part["options"].items()),
        ]
        for part in parts
        if part["options"]
    ]
    presets = [[name, each.learn_steps, each.episodes, each.summary] for name, each in found.presets.items()]
    tables = [
        Table(
            "Components",
            ["Kind", "Name", "Package", "Version", "Summary"],
            [list(part.values())[:5] for part in parts],
        ),
        Table(
            "Options, for --set KIND.OPTION=VALUE",
            ["Kind", "Name", "Defaults"],
            options,
            "--json describes each.",
        ),
        Table("Methods", ["Name", "Summary"], [[name, each.summary] for name, each in found.methods.items()]),
        Table("Presets", ["Name", "Learn steps", "Episodes", "Summary"], presets),
    ]
    content = {
        "components": parts,
        "methods": {name: each.model_dump(mode="json") for name, each in found.methods.items()},
        "presets": {name: each.model_dump() for name, each in found.presets.items()},
        "problems": found.problems,
    }
    show(files.document("plugins", content), as_json, tables)


@plugins.command()
@click.argument("name", type=flags.PATH)
@click.option(
    "--kind", type=click.Choice(list(SUMMARIES), case_sensitive=False), required=True, help="What it is to hold."
)
def new(name: Path, kind: str) -> None:
    """Write a working package into the folder NAME.

    \b
    Example:
      dell plugins new my-method --kind agent
    """
    new_plugin(name, kind)
    click.echo(
        f"Wrote {name}. Next:\ndell plugins install -e {command_line(str(name))}\ndell plugins check {name.name}"
    )


@plugins.command()
@click.argument("target")
@click.option(
    "-e", "--editable", is_flag=True, help=flags.by_default("Changes to the source take effect at once.", "off")
)
def install(target: str, editable: bool) -> None:
    """Install a package by name, path, wheel or git URL.

    \b
    Example:
      dell plugins install -e my-method
    """
    installer.install(target, editable)
    click.echo(f"Installed {target}. `dell plugins` lists its components.")


@plugins.command()
@click.argument("name")
@click.option("-y", "--yes", is_flag=True, help=flags.by_default("Do not ask first.", "off"))
def uninstall(name: str, yes: bool) -> None:
    """Remove a plugin package, named by itself or by one of its components.

    \b
    Example:
      dell plugins uninstall my-method
    """
    package = installer.package_of(name)
    if yes or click.confirm(f"Uninstall {package}?", abort=True):
        installer.uninstall(package)
        click.echo(f"Uninstalled {package}.")


@plugins.command()
@click.argument("name")
@click.option(
    "--kind",
    type=click.Choice(PLUGIN_KINDS),
    help=flags.by_default("Picks among components of one name.", "all of them"),
)
@click.option("--network", help=flags.by_default("The network on which a strategy is tried.", "its method's"))
@flags.together(flags.settings, flags.registry, flags.as_json)
def check(name: str, kind: str | None, network: str | None, settings: dict[str, str], as_json: bool) -> None:
    """Test a component against its contract. The exit status is 1 if it fails.

    \b
    Example:
      dell plugins check my-method
    """
    from dellcli.testing import check_component

    faults = check_component(name, kind, {key.rpartition(".")[2]: value for key, value in settings.items()}, network)
    show(
        files.document("check", {"name": name, "faults": faults}),
        as_json,
        closing="\n".join(faults) or f"{name} passes.",
    )
    if faults:
        raise SystemExit(1)
