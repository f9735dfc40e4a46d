"""`dell calibrate` and `dell eval`."""

from pathlib import Path
from typing import Any

import click

from dellcli.cli import flags
from dellcli.cli.output import show
from dellcli.config import AgentFlags
from dellcli.reporting.table import Table
from dellcli.storage import files

games = click.argument("games", nargs=-1)


@click.command()
@games
@click.option(
    "--min-only",
    is_flag=True,
    help=flags.by_default("Measure only the minimum, and keep the published maximum.", "off"),
)
@click.option(
    "--dataset", type=flags.PATH, help=flags.by_default("Also write the results into this dataset's meta file.", "none")
)
@flags.together(flags.budget, flags.registry, flags.seed, flags.machine, flags.out, flags.as_json)
def calibrate(games: tuple[str, ...], min_only: bool, dataset: Path | None, as_json: bool, **arguments: Any) -> None:
    """Measure minimum rewards by random play, and maximum rewards with ppo-e2e.

    GAMES may include the sets `paper`, `benchmark`, `pretraining` and `atari-100k`.

    \b
    Example:
      dell calibrate Gopher Pooyan --min-only
    """
    from dellcli.experiments import calibrate

    report, folder = calibrate.calibrate(games, flags.typed(AgentFlags, arguments), min_only=min_only, dataset=dataset)
    keys = ("min_reward", "min_deviation", "max_reward", "max_source")
    rows = [[game, *map(found.get, keys)] for game, found in report["games"].items()]
    table = Table("References", ["Game", "Minimum", "Its deviation", "Maximum", "Its source"], rows)
    show(report, as_json, [table], f"Use them with `dell bench --references {folder / 'report.json'}`.")


@click.group("eval")
def evaluate() -> None:
    """Measure a mapper or a learner on its own.

    \b
    Example:
      dell eval mapper
    """


@evaluate.command("games")
@games
@click.option("--seeds", type=flags.COUNT, default=1, help="How many, counting up from --seed.")
@click.option("--baselines/--no-baselines", default=True, help="Add the methods `paper` and `random`, and the mappers.")
@click.option(
    "--protocol",
    type=click.Choice(["dell", "atari-100k"], case_sensitive=False),
    default="dell",
    help="atari-100k has no sticky actions, up to 30 no-ops, 100 episodes, no baselines and the human scale.",
)
@flags.together(flags.seed, flags.method, flags.components, flags.budget, flags.allow_overlap, flags.machine)
@flags.together(flags.screen, flags.out, flags.as_json)
def evaluate_games(
    games: tuple[str, ...], seeds: int, baselines: bool, protocol: str, as_json: bool, **arguments: Any
) -> None:
    """The paper's Table 2: learn each of GAMES alone. By default they are the paper's eleven.

    \b
    Examples:
      dell eval games Gopher Pooyan --seeds 3
      dell eval games atari-100k --protocol atari-100k
    """
    from dellcli.experiments.eval_games import eval_games
    from dellcli.reporting.tables import games_tables

    report, folder = eval_games(
        games, flags.typed(AgentFlags, arguments), seeds=seeds, baselines=baselines, protocol=protocol
    )
    show(
        files.document("eval-games", report.model_dump()),
        as_json,
        games_tables(report),
        f"Report: {folder / 'report.json'}",
    )


@evaluate.command("mapper")
@games
@click.option(
    "--agent",
    "agents",
    type=flags.PATH,
    multiple=True,
    help=flags.by_default("An agent, or the output of `dell eval games`, to play for queries.", "none"),
)
@flags.together(flags.seed, flags.method, flags.components, flags.preset, flags.allow_overlap, flags.machine)
@flags.together(flags.out, flags.as_json)
def evaluate_mapper(games: tuple[str, ...], agents: tuple[Path, ...], as_json: bool, **arguments: Any) -> None:
    """The paper's Table 1: N-way K-shot accuracy on GAMES. By default they are the 57 unseen ones.

    \b
    Example:
      dell eval mapper --mapper nearest
    """
    from dellcli.experiments.eval_mapper import eval_mapper
    from dellcli.reporting.tables import mapper_tables

    report, folder = eval_mapper(games, flags.typed(AgentFlags, arguments), agents)
    show(
        files.document("eval-mapper", report.model_dump()),
        as_json,
        mapper_tables(report),
        f"Report: {folder / 'report.json'}",
    )
