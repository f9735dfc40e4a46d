"""`dell bench` and `dell sweep`."""

from pathlib import Path
from typing import Any, get_args

import click

from dellcli.cli import flags
from dellcli.cli.output import show
from dellcli.config import BenchFlags, SweepFlags, Switch
from dellcli.reporting.table import Table, counted
from dellcli.storage import files

SWITCHES = flags.by_default(
    "When to learn. auto: the mapper finds the game unknown, or a probe is clearly under random play. "
    "score: a probe is under random play, as in the paper. first: on a game's first visit, so budgets are equal. "
    "always: in every session.",
    "auto, but score for the method paper",
)
protocol = flags.together(
    click.option("--alpha", type=int, help=flags.by_default("Games.", "5")),
    click.option("--beta", type=int, help=flags.by_default("Sessions.", "twice alpha")),
    click.option(
        "--cycles",
        type=flags.COUNT,
        help=flags.by_default("Go through all the games in order, this many times.", "a drawn order"),
    ),
    click.option("--schedule-seed", type=int, default=0, help="Alone fixes the games and their order."),
    click.option("--switch", type=click.Choice(get_args(Switch), case_sensitive=False), help=SWITCHES),
    click.option(
        "--matrix",
        is_flag=True,
        help=flags.by_default("Score every game before learning and after every lesson.", "off"),
    ),
    click.option(
        "--track",
        type=click.Choice(["tensorboard"]),
        help=flags.by_default("Log scores, losses and speed as they happen.", "off"),
    ),
    click.option(
        "--references",
        type=flags.PATH,
        help=flags.by_default("Minima and maxima from `dell calibrate`.", "the shipped ones"),
    ),
    click.option(
        "--transfer/--no-transfer", default=None, help=flags.by_default("Start a new game from stored policies.", "off")
    ),
    click.option(
        "--baseline/--no-baseline",
        default=None,
        help=flags.by_default(
            "Also learn each game from nothing, to measure forward transfer.",
            "with --transfer, if a game has a maximum",
        ),
    ),
    click.option(
        "--checkpoints",
        type=click.IntRange(0, 100),
        help=flags.by_default("Score the policy at this many points of each lesson.", "4 with --baseline, or else 0"),
    ),
    click.option(
        "--hints",
        is_flag=True,
        help=flags.by_default("In learn mode, tell the agent the game's type and description.", "off"),
    ),
    flags.episode_steps,
    flags.screen,
    flags.delay,
    flags.allow_overlap,
    click.option(
        "--stream",
        is_flag=True,
        help=flags.by_default(
            "Play one environment whose game changes unannounced, and count points as it learns.", "off"
        ),
    ),
    click.option(
        "--visit-steps", type=flags.COUNT, help=flags.by_default("Steps between changes, in a stream.", "--learn-steps")
    ),
    click.option(
        "--realtime",
        is_flag=True,
        help=flags.by_default("In a stream, let the game run on while the agent thinks.", "off"),
    ),
)


@click.command()
@click.option(
    "--spec",
    help=flags.by_default(
        "A YAML file of games and sessions, or the name of a built-in one, such as `quick`.", "drawn games"
    ),
)
@flags.together(protocol, flags.seed, flags.method, flags.components, flags.budget, flags.machine, flags.out)
@click.option(
    "--dry-run", is_flag=True, help=flags.by_default("Print the schedule and an estimate of the time.", "off")
)
@flags.as_json
def bench(dry_run: bool, as_json: bool, **arguments: Any) -> None:
    """Score an agent on DeLL(alpha, beta). Repeat a command to resume it.

    \b
    Examples:
      dell bench --alpha 5 --beta 10
      dell bench --spec cora --method ewc --matrix
      dell bench --stream --spec physical --delay 6
    """
    from dellcli.api import PAGE, plan_bench, run_with_page
    from dellcli.benchmark.run import check_folder
    from dellcli.storage import workfolder

    run = plan_bench(**arguments)
    if dry_run:
        check_folder(run, run.config)
        minutes = run.estimated_minutes
        plan = files.document("plan", {"config": run.config, "out": str(run.folder), "estimated_minutes": minutes})
        table = Table("Schedule", ["Number", "Game"], list(enumerate(run.schedule.sessions, 1)))
        closing = f"Roughly {minutes:.1f} minutes, if each game is learned once. Output: {run.folder}"
        return show(plan, as_json, [table], closing)

    from dellcli.reporting.tables import run_tables

    report = run_with_page(run)
    closing = f"Report: {run.folder / workfolder.REPORT}\nPage:   {run.folder / PAGE}\nAgent:  {run.home}"
    show(report.model_dump(mode="json"), as_json, run_tables(report), closing)


def _seeds(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[int]:
    return [click.IntRange(0, 2**31 - 1)(item, param, ctx) for item in flags.listed(ctx, param, given)]


@click.command()
@click.option(
    "--method",
    "--methods",
    "methods",
    multiple=True,
    callback=flags.listed,
    help=flags.by_default("Repeat it, or use commas.", "sprite"),
)
@click.option(
    "--spec",
    "specs",
    multiple=True,
    help=flags.by_default("A YAML file or built-in spec. Repeat it for more.", "drawn games"),
)
@click.option(
    "--seed", "--seeds", "seeds", multiple=True, default=["0,1,2"], callback=_seeds, help="Repeat it, or use commas."
)
@click.option(
    "--until-decided",
    is_flag=True,
    help=flags.by_default("Add seeds to the methods that are still tied, under a sequential test.", "off"),
)
@flags.metric
@click.option("--max-seeds", type=int, help=flags.by_default("The most that --until-decided gives a method.", "20"))
@flags.together(flags.grid, protocol, flags.components, flags.budget, flags.device)
@click.option("--threads", "--cpus", "threads", type=flags.COUNT, help=flags.by_default("Cores for each run.", "1"))
@click.option(
    "--jobs", type=flags.COUNT, help=flags.by_default("Local runs at a time.", "as many as cores and memory hold")
)
@click.option("--ray", metavar="ADDRESS", help=flags.by_default("Run on this Ray cluster.", "this machine"))
@click.option(
    "--gpus", type=click.FloatRange(min=0), default=0, help="GPUs for each run on Ray: a share of one, or whole ones."
)
@click.option(
    "--wait-for-nodes",
    is_flag=True,
    help=flags.by_default("Wait if no node is large enough, for a cluster that can grow.", "off"),
)
@click.option("--out", type=flags.PATH, default="runs/sweep", help="It gets a folder for each run.")
@click.option("--dry-run", is_flag=True, help=flags.by_default("List the runs and estimate their time.", "off"))
@flags.as_json
def sweep(dry_run: bool, as_json: bool, **arguments: Any) -> None:
    """Run methods x specs x options x seeds, locally or on Ray. Finished runs are not repeated.

    \b
    Examples:
      dell sweep --method sprite,ewc --spec quick --until-decided
      dell sweep --spec tuning --grid learner.lr=1e-3,3e-4 --dry-run
      dell sweep --method cec --grid encoder=resnet-vae,random
      dell sweep --stream --method sprite,ewc --spec physical --delay 6
    """
    from dellcli.api import run_flags, standing
    from dellcli.experiments import sweep

    own = flags.typed(SweepFlags, {name: arguments.pop(name) for name in SweepFlags.model_fields})
    shared = flags.typed(BenchFlags, arguments)
    if dry_run:
        planned = sweep.plan_sweep(own, shared)
        minutes = {folder: 0.0 if each.finished else each.run.estimated_minutes for folder, each in planned.items()}
        return _show_plan(minutes, None if own.ray else sweep.local_jobs(own, planned), own.until_decided, as_json)
    report = sweep.sweep(own, shared, run_flags, standing)
    table = Table("Runs", ["Folder", "Status", "Error"], [[run.folder, run.status, run.error] for run in report.runs])
    ranking = f" --metric {own.metric}" if own.metric else ""
    closing = "\n".join([*report.verdicts, f"Compare them with `dell report {own.out}{ranking}`."])
    show(files.document("sweep", report.model_dump(mode="json")), as_json, [table], closing)
    if any(run.error for run in report.runs):
        raise SystemExit(1)


def _show_plan(minutes: dict[Path, float], jobs: int | None, at_most: bool, as_json: bool) -> None:
    """A finished run takes no time. `jobs` is None for a cluster, whose size is not known here."""
    ends = [0.0] * (jobs or 1)
    for each in minutes.values():
        ends[ends.index(min(ends))] += each
    runs = [{"folder": str(folder), "estimated_minutes": each} for folder, each in minutes.items()]
    rows = [[folder, round(each, 1) if each else "done before"] for folder, each in minutes.items()]
    how = f"with {jobs} at a time" if jobs else "of work for the cluster to share, on cores like this machine's"
    closing = f"{counted(sum(map(bool, minutes.values())), 'run')} to do: roughly {max(ends):.1f} minutes {how}."
    if at_most:
        closing += " That is if no pair is decided before the last seed."
    document = files.document("sweep-plan", {"runs": runs, "jobs": jobs, "estimated_minutes": max(ends)})
    show(document, as_json, [Table("Runs", ["Folder", "Minutes"], rows)], closing)
