"""The 104 playable games. Types and descriptions are model-labelled."""

import csv
import functools
import logging
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from dellcli.errors import DellError, suggest

log = logging.getLogger(__name__)

DATA = Path(__file__).parents[1] / "data"

# In the order in which schedules draw on them: Solaris, too noisy to judge by, comes last.
PAPER_GAMES = (
    "AirRaid", "Assault", "BeamRider", "Carnival", "DemonAttack", "NameThisGame",
    "Pooyan", "Gopher", "Riverraid", "SpaceInvaders", "Solaris",
)  # fmt: skip

# Loading one of these ROMs ends the process from inside the emulator.
UNPLAYABLE = ("combat", "joust", "mazecraze", "warlords")

GYM_SUFFIX = re.compile(r"(-ram)?(NoFrameskip|Deterministic)?-v\d+$", re.IGNORECASE)


@dataclass(frozen=True)
class Game:
    name: str
    rom: str
    type: str
    description: str
    published_max: float | None  # end-to-end PPO after 10M steps; None for the pretraining games


def spelling_key(name: str) -> str:
    """What all the spellings of a name have in common."""
    bare = unicodedata.normalize("NFKC", GYM_SUFFIX.sub("", name.strip())).casefold().removeprefix("ale/")
    # Marks are kept: in Thai and other scripts they are the vowels and tones that tell words apart.
    return "".join(each for each in bare if unicodedata.category(each).startswith(("L", "M", "Nd", "Nl")))


@functools.cache
def _table() -> dict[str, Game]:
    with (DATA / "games.csv").open(encoding="utf-8") as file:
        return {
            spelling_key(name): Game(name, rom, genre, description, float(top) if top else None)
            for name, rom, genre, top, description in list(csv.reader(file))[1:]
        }


def all_games() -> list[Game]:
    return list(_table().values())


def benchmark_games() -> list[str]:
    return [game.name for game in all_games() if game.published_max is not None]


def pretraining_games() -> list[str]:
    return [game.name for game in all_games() if game.published_max is None]


def known_game(name: str) -> Game | None:
    return _table().get(spelling_key(name))


def find_game(name: str) -> Game:
    """The game that `name` means, however it is spelt."""
    if spelling_key(name) in UNPLAYABLE:
        raise DellError(f"{name} cannot be played: the emulator has no one-player mode for it.")
    game = known_game(name)
    if game is None:
        hint = suggest(spelling_key(name), (each.name for each in all_games()))
        raise DellError(f"Unknown game '{name}'.{hint} `dell games` lists them all.")
    if GYM_SUFFIX.search(name.strip()):
        log.warning("'%s' is read as %s. The suffix does not change DeLL's protocol.", name, game.name)
    return game


def find_games(names: Iterable[str]) -> list[str]:
    """ALE's spellings of `names`, each once. `paper`, `benchmark` and `pretraining` stand for those sets."""
    sets = {"paper": PAPER_GAMES, "benchmark": benchmark_games(), "pretraining": pretraining_games()}
    found = (game for name in names for game in sets.get(name.casefold()) or [find_game(name).name])
    return list(dict.fromkeys(found))
