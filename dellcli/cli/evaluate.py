"""`dell calibrate` and `dell eval`."""

from pathlib import Path
from typing import Any

import click

from dellcli.cli import flags
from dellcli.cli.output import show
from dellcli.config import AgentFlags, BenchFlags, EncoderFlags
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
@click.option("--spec", help=flags.by_default("Take the games, the budget and the episode limit from it.", "none"))
@click.option("--method", default="e2e", help="Its score, after learning each game alone, is the maximum.")
@click.option("--seeds", type=flags.COUNT, default=1, help="Lessons for each maximum, counting up from --seed.")
@flags.together(flags.budget, flags.episode_steps, flags.registry, flags.seed, flags.allow_overlap, flags.machine)
@flags.together(flags.out, flags.as_json)
def calibrate(
    games: tuple[str, ...], min_only: bool, dataset: Path | None, seeds: int, as_json: bool, **arguments: Any
) -> None:
    """Measure minimum rewards by random play, and maximum rewards by learning.

    GAMES may include the sets `paper`, `benchmark`, `pretraining` and `atari-100k`.

    \b
    Examples:
      dell calibrate Gopher Pooyan --min-only
      dell calibrate --spec mine.yaml --method sprite --seeds 5
    """
    from dellcli.experiments import calibrate

    given = flags.typed(BenchFlags, arguments)
    report, folder = calibrate.calibrate(games, given, min_only=min_only, dataset=dataset, seeds=seeds)
    keys = ("min_reward", "min_deviation", "max_reward", "max_source")
    rows = [[game, *map(found.get, keys)] for game, found in report["games"].items()]
    table = Table("References", ["Game", "Minimum", "Its deviation", "Maximum", "Its source"], rows)
    show(report, as_json, [table], f"Use them with `dell bench --references {folder / 'report.json'}`.")


@click.group("eval")
def evaluate() -> None:
    """Measure an encoder, a mapper or a learner on its own.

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


@evaluate.command("encoder")
@click.option(
    "--encoder",
    "encoders",
    multiple=True,
    help=flags.by_default('A name, with any options: "timm layer=1". Repeat it for more.', "none"),
)
@click.option(
    "--pretrained",
    "folders",
    type=flags.PATH,
    multiple=True,
    help=flags.by_default("Weights from `dell pretrain`. Repeat it for more.", "none"),
)
@click.option("--probes-only", is_flag=True, help=flags.by_default("Give no lessons.", "off"))
@click.option(
    "--probe-games",
    multiple=True,
    callback=flags.listed,
    help=flags.by_default("Repeat it, or use commas.", "eight benchmark games"),
)
@click.option("--spec", default="quick", help="The games, the budget and the references of the lessons.")
@click.option(
    "--screen",
    "--screens",
    "screens",
    multiple=True,
    callback=flags.listed,
    help=flags.by_default("Of the lessons: any of clean, video and camera.", "clean,camera, or the preset's"),
)
@click.option(
    "--seeds", type=flags.COUNT, help=flags.by_default("How many, counting up from --seed.", "3, or the preset's")
)
@flags.together(flags.seed, flags.method, flags.settings, flags.registry, flags.budget, flags.allow_overlap)
@flags.together(flags.machine, flags.out, flags.as_json)
def evaluate_encoder(as_json: bool, **arguments: Any) -> None:
    """Does pretraining help? Probe and play encoders beside the same layers untrained, and beside `sprites`.

    \b
    Examples:
      dell eval encoder --encoder resnet-vae --probes-only
      dell eval encoder --encoder "timm layer=1" --pretrained runs/mine
    """
    from dellcli.api import PAGE
    from dellcli.experiments.eval_encoder import eval_encoder
    from dellcli.reporting.encoders import encoder_tables, verdicts
    from dellcli.reporting.page import encoder_page

    own = flags.typed(EncoderFlags, {name: arguments.pop(name) for name in EncoderFlags.model_fields})
    report, folder = eval_encoder(own, flags.typed(BenchFlags, arguments))
    files.write_bytes(folder / PAGE, encoder_page(report).encode())
    closing = [f"Report: {folder / 'report.json'}", f"Page:   {folder / PAGE}", "", *verdicts(report)]
    show(
        files.document("eval-encoder", report.model_dump(mode="json")),
        as_json,
        encoder_tables(report),
        "\n".join(closing),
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
