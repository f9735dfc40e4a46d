"""`dell rerun`."""

from typing import Any

import click

from dellcli.cli import flags
from dellcli.cli.output import show
from dellcli.reporting.table import Table, counted


@click.command()
@click.argument("run", type=flags.PATH)
@click.option("--out", type=flags.PATH, required=True, help="The folder of the new run.")
@click.option(
    "--pretrained", type=flags.PATH, help=flags.by_default("The weights that the run had.", "the shipped ones")
)
@click.option("--threads", type=click.IntRange(1, 1024), help=flags.by_default("Cores to use.", "as many as it had"))
@flags.registry
@flags.as_json
def rerun(as_json: bool, **arguments: Any) -> None:
    """Run the config of a report again, and say whether the scores are equal. If not, it exits with 1.

    RUN is a report, or the folder of a run.

    \b
    Example:
      dell rerun runs/first --out runs/again
    """
    from dellcli import api

    found = api.rerun(**arguments)
    rows = [[kind, line] for kind in ("code", "versions", "machine") for line in found[kind]]
    note = '"There" is the stored run, and "here" is the new one.'
    tables = [Table("What differs", ["In", "Difference"], rows, note)] if rows else []
    lines = [] if rows else ["The reports state the same code, versions and machine."]
    if found["equal"]:
        lines.append("The scores are equal, in every episode.")
    else:
        lines.append(
            f"The scores differ in {counted(len(found['scores']), 'place')}. The first is {found['scores'][0]}."
        )
    show(found, as_json, tables, "\n".join(lines))
    if not found["equal"]:
        raise SystemExit(1)
