"""The one way to list the measurements, to run them, and to write their results into the manual."""

import importlib
import logging
from itertools import groupby

import click

from benchmarks.manual import rewritten
from benchmarks.measurements import ROOT, measurements
from dellcli.runtime.compute import torch_threads


@click.group()
def main() -> None:
    """DeLL's own measurements, from which the manual's figures come."""


@main.command("list")
def list_measurements() -> None:
    """List the questions, and the measurements that answer each."""
    for question, answers in groupby(measurements().values(), lambda each: each.name.partition("/")[0]):
        click.secho(importlib.import_module(f"benchmarks.{question}").__doc__, bold=True)
        for measurement in answers:
            click.echo(f"  {measurement.name:26}{measurement.module.__doc__.splitlines()[0]}")
            if changes := measurement.changes():
                click.secho(f"  {'':26}Out of date: {'; '.join(changes)}.", fg="red")


@main.command()
@click.argument("names", nargs=-1, required=True, type=click.Choice(list(measurements())), metavar="NAME...")
def run(names: tuple[str, ...]) -> None:
    """Run measurements, and write each result to benchmarks/results.

    Finished work is kept in runs/benchmarks, so repeating the command resumes it. Delete that to measure anew.
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("dellcli").setLevel(logging.INFO)
    for name in names:
        measurement = measurements()[name]
        with torch_threads(1):
            measurement.run()
        click.echo(f"Wrote {measurement.path}.")


@main.command()
def manual() -> None:
    """Write every table and headline figure from the results, and name the results that are out of date."""
    for page, text in rewritten().items():
        page.write_text(text, encoding="utf-8")
        click.echo(f"Wrote {page.relative_to(ROOT)}.")
    old = {name: changes for name, each in measurements().items() if (changes := each.changes())}
    for name, changes in old.items():
        click.secho(f"{name} is out of date: {'; '.join(changes)}.", fg="red")
    click.echo("Measure each of those again, or drop it." if old else "Every result is of today's behaviour.")


if __name__ == "__main__":
    main(prog_name="scripts/benchmarks")
