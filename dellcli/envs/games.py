"""The table of the 104 playable Atari games. Types and descriptions are model-labelled."""

import csv
import functools
import re
from dataclasses import dataclass
from pathlib import Path

from dellcli.envs.environment import Game, spelling_key

DATA = Path(__file__).parents[1] / "data"
PUBLISHED = "published PPO, 10M steps (SLM Lab)"

# In the order in which schedules draw on them: Solaris, too noisy to judge by, comes last.
PAPER_GAMES = (
    "AirRaid", "Assault", "BeamRider", "Carnival", "DemonAttack", "NameThisGame",
    "Pooyan", "Gopher", "Riverraid", "SpaceInvaders", "Solaris",
)  # fmt: skip

VARIANT = re.compile(
    r"(?P<base>.+?)(?:[-_ ](?=[md]\d)(?:m(?P<mode>\d{1,4}))?[-_ ]?(?:d(?P<level>\d{1,4}))?)?", re.I | re.S
)


@dataclass(frozen=True, kw_only=True)
class AtariGame(Game):
    """The pretraining games are those of the table that have no published maximum. No variant has one."""

    rom: str
    mode: int | None = None  # None is the game's default
    difficulty: int = 0


@functools.cache
def _table() -> dict[str, AtariGame]:
    with (DATA / "games.csv").open(encoding="utf-8") as file:
        return {
            spelling_key(name): AtariGame(
                name=name,
                rom=rom,
                type=genre,
                description=description,
                published_max=float(top) if top else None,
                max_source=PUBLISHED if top else None,
            )
            for name, rom, genre, top, description in list(csv.reader(file))[1:]
        }


def all_games() -> list[AtariGame]:
    return list(_table().values())


def benchmark_games() -> list[str]:
    return [game.name for game in all_games() if game.published_max is not None]


def pretraining_games() -> list[str]:
    return [game.name for game in all_games() if game.published_max is None]


@functools.cache
def human_table() -> dict[str, dict[str, float]]:
    """Scores of random play and of a professional tester on Atari-57, as DeepMind's DQN Zoo lists them."""
    with (DATA / "human-random.csv").open(encoding="utf-8") as file:
        return {row.pop("game"): {key: float(row[key]) for key in row} for row in csv.DictReader(file)}


def atari_100k_games() -> list[str]:
    return [name for name, row in human_table().items() if row["in_atari_100k"]]


def known_game(name: str) -> AtariGame | None:
    return _table().get(spelling_key(name))


def split_variant(name: str) -> tuple[str, int | None, int]:
    """ "SpaceInvaders-m3d1" -> "SpaceInvaders", 3, 1."""
    found = VARIANT.fullmatch(name.strip())
    if found is None:
        return name, None, 0
    return found["base"], int(found["mode"]) if found["mode"] else None, int(found["level"] or 0)


def variant_name(base: str, mode: int | None, difficulty: int | None) -> str:
    return f"{base}-{'' if mode is None else f'm{mode}'}{f'd{difficulty}' if difficulty else ''}".removesuffix("-")
