"""`dell bench` and `dell sweep`."""

from typing import Any, get_args

import click

from dellcli.cli import flags
from dellcli.cli.output import show
from dellcli.config import BenchFlags, SweepFlags, Switch
from dellcli.reporting.table import Table
from dellcli.storage import files

protocol = flags.together(
    click.option("--alpha", type=int, help="Games.  [default: 5]"),
    click.option("--beta", type=int, help="Sessions.  [default: twice alpha]"),
    click.option("--cycles", type=flags.COUNT, help="Go through all the games in order, this many times."),
    click.option("--schedule-seed", type=int, default=0, help="Alone fixes the games and their order."),
    click.option("--switch", type=click.Choice(get_args(Switch), case_sensitive=False), help="When to learn."),
    click.option("--matrix", is_flag=True, help="Score every game before learning and after every lesson."),
    click.option("--track", type=click.Choice(["tensorboard"]), help="Log scores, losses and speed as they happen."),
    click.option("--references", type=flags.PATH, help="Minima and maxima from `dell calibrate`."),
    click.option("--transfer/--no-transfer", default=None, help="Start a new game from stored policies."),
    click.option(
        "--baseline/--no-baseline",
        default=None,
        help="Also learn each game from nothing, to measure forward transfer.  [default: with --transfer]",
    ),
    click.option("--hints", is_flag=True, help="In learn mode, tell the agent the game's type and description."),
    flags.allow_overlap,
)


@click.command()
@click.option("--spec", help="A YAML file of games and sessions, or the name of a built-in one, such as `cora`.")
@flags.together(protocol, flags.seed, flags.method, flags.components, flags.budget, flags.machine, flags.out)
@click.option("--dry-run", is_flag=True, help="Print the schedule and an estimate of the time.")
@flags.as_json
def bench(dry_run: bool, as_json: bool, **arguments: Any) -> None:
    """Score an agent on DeLL(alpha, beta). Repeat a command to resume it."""
    from dellcli.api import PAGE, plan_bench, run_with_page
    from dellcli.storage import workfolder

    plan = plan_bench(**arguments)
    if dry_run:
        workfolder.check(plan.folder, "bench", plan.config)
        content = {
            "config": plan.config,
            "out": str(plan.folder),
            "estimated_minutes": plan.estimated_minutes,
        }
        table = Table("Schedule", ["Session", "Game"], list(enumerate(plan.schedule.sessions, 1)))
        closing = f"Roughly {plan.estimated_minutes:.1f} minutes, if each game is learned once. Output: {plan.folder}"
        return show(files.document("plan", content), as_json, [table], closing)

    from dellcli.reporting.tables import run_tables

    report = run_with_page(plan)
    closing = (
        f"Report: {plan.folder / workfolder.REPORT}\nPage:   {plan.folder / PAGE}\nAgent:  {plan.folder / 'agent'}"
    )
    show(report.model_dump(mode="json"), as_json, run_tables(report), closing)


def _listed(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[Any]:
    items = [item.strip() for each in given for item in each.split(",") if item.strip()]
    return [click.IntRange(0, 2**31 - 1)(item, param, ctx) for item in items] if param.name == "seeds" else items


@click.command()
@click.option("--method", "--methods", "methods", multiple=True, callback=_listed, help="Repeat it, or use commas.")
@click.option("--spec", "specs", multiple=True, help="A YAML file or built-in spec. Repeat it for more.")
@click.option("--seed", "--seeds", "seeds", multiple=True, default=["0,1,2"], callback=_listed, help="[default: 0,1,2]")
@flags.together(protocol, flags.components, flags.budget, flags.device)
@click.option("--threads", "--cpus", "threads", type=flags.COUNT, help="Cores for each run.  [default: 1]")
@click.option("--jobs", type=flags.COUNT, help="Local runs at a time. By default, as many as the cores hold.")
@click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster.")
@click.option("--gpus", type=click.FloatRange(min=0), default=0, help="GPUs for each run on Ray.")
@click.option("--out", type=flags.PATH, default="runs/sweep", show_default=True)
@flags.as_json
def sweep(as_json: bool, **arguments: Any) -> None:
    """Run methods x specs x seeds, locally or on Ray. Finished runs are not repeated."""
    from dellcli.api import run_flags
    from dellcli.experiments import sweep

    own = flags.typed(SweepFlags, {name: arguments.pop(name) for name in SweepFlags.model_fields})
    report = sweep.sweep(own, flags.typed(BenchFlags, arguments), run_flags)
    table = Table("Runs", ["Folder", "Status", "Error"], [[run.folder, run.status, run.error] for run in report.runs])
    closing = f"Compare them with `dell report {own.out}`."
    show(files.document("sweep", report.model_dump(mode="json")), as_json, [table], closing)
    if any(run.error for run in report.runs):
        raise SystemExit(1)
