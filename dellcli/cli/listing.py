"""`dell games`."""

from dataclasses import asdict

import click

from dellcli.cli import flags
from dellcli.cli.output import show
from dellcli.envs.games import PAPER_GAMES, Game, all_games
from dellcli.reporting.table import Table
from dellcli.storage import files


def _use(game: Game) -> str:
    return "paper" if game.name in PAPER_GAMES else "pretraining" if game.published_max is None else "benchmark"


@click.command()
@flags.as_json
def games(as_json: bool) -> None:
    """List the playable games."""
    rows = [[game.name, game.type, _use(game), game.description] for game in all_games()]
    note = "The paper's games are benchmark games too. Types and descriptions are model-labelled."
    result = files.document("games", {"games": [asdict(game) | {"set": _use(game)} for game in all_games()]})
    show(result, as_json, [Table("Games", ["Name", "Type", "Set", "Description"], rows, note)])
