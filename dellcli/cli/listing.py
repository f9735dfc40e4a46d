"""`dell games`."""

from dataclasses import asdict

import click

from dellcli.cli import flags
from dellcli.cli.output import show
from dellcli.reporting.table import Table
from dellcli.storage import files
from dellcli.storage.files import Json


@click.command()
@click.argument("game", required=False)
@flags.together(flags.registry, flags.as_json)
def games(game: str | None, as_json: bool) -> None:
    """List the playable games, or the modes and difficulties of GAME.

    \b
    Examples:
      dell games
      dell games SpaceInvaders
    """
    from dellcli.envs.games import PAPER_GAMES, AtariGame
    from dellcli.envs.installed import environments, locate

    if game:
        _, environment, found = locate(game)
        listed: list[Json] = [asdict(each) for each in environment.variants(found)]
        rows = [
            [each["name"], "default" if each.get("mode") is None else each["mode"], each.get("difficulty")]
            for each in listed
        ]
        table = Table(f"Variants of {listed[0]['name']}", ["Name", "Mode", "Difficulty"], rows)
        return show(files.document("games", {"games": listed}), as_json, [table])
    listed = []
    for owner, environment in environments():
        for each in environment.games():
            use = "paper" if each.name in PAPER_GAMES else "pretraining" if each.published_max is None else "benchmark"
            listed.append(asdict(each) | {"set": use if isinstance(each, AtariGame) else owner})
    rows = [[each["name"], each["type"], each["set"], each["description"]] for each in listed]
    note = "The paper's games are benchmark games too. The Atari games' types and descriptions are model-labelled."
    table = Table("Games", ["Name", "Type", "Set", "Description"], rows, note)
    show(files.document("games", {"games": listed}), as_json, [table])
