"""`dell pretrain`."""

from typing import Any

import click

from dellcli.cli import flags
from dellcli.cli.output import show
from dellcli.reporting.table import Table
from dellcli.runtime.shell import command_line


@click.command()
@click.option("--encoder", help=flags.by_default("The encoder to train.", "resnet-vae"))
@click.option("--mapper", "mappers", multiple=True, default=["cec-span", "cec"], help="Repeat it for more.")
@click.option(
    "--dataset",
    "datasets",
    type=flags.PATH,
    multiple=True,
    help=flags.by_default("Repeat it to use several together.", "random play of 47 games"),
)
@click.option(
    "--pretrained",
    type=flags.PATH,
    help=flags.by_default("Keep this folder's encoder, and fit only mappers.", "train a new one"),
)
@click.option(
    "--steps", type=flags.COUNT, help=flags.by_default("The encoder's training steps.", "the preset's, 12000")
)
@flags.together(flags.preset, flags.settings, flags.registry, flags.seed, flags.machine, flags.out, flags.as_json)
def pretrain(as_json: bool, **arguments: Any) -> None:
    """Train an encoder, then task mappers on its frozen embeddings.

    \b
    Example:
      dell pretrain --encoder dynamics --mapper cec-span
    """
    from dellcli import api

    report = api.pretrain(**arguments)
    losses, keys = report["encoder"], ("held_out_accuracy", "missed_new", "false_unknown")
    mappers = [[name, *map(figures.get, keys)] for name, figures in report["mappers"].items()]
    tables = [Table("Mappers", ["Name", "Held-out accuracy", "New games missed", "Known called unknown"], mappers)]
    if isinstance(losses.get("train"), dict) and isinstance(losses.get("held_out"), dict):
        rows = [[name, value, losses["held_out"].get(name)] for name, value in losses["train"].items()]
        tables.insert(0, Table("Encoder", ["Loss", "Training games", "Held-out games"], rows))
    command = command_line("dell", "bench", "--pretrained", report["weights"], "--mapper", arguments["mappers"][0])
    show(report, as_json, tables, f"Use these weights with:\n{command}")
