"""Finding a game by name, among the installed environments."""

import functools
import logging
import re
from collections.abc import Iterable, Iterator

from dellcli.config import ComponentConfig
from dellcli.envs.environment import Environment, Game, spelling_key
from dellcli.envs.games import PAPER_GAMES, atari_100k_games, benchmark_games, pretraining_games
from dellcli.errors import DellError, suggest
from dellcli.registry.catalogue import Component, catalogue
from dellcli.registry.fingerprint import source_hash
from dellcli.registry.sources import own_sources

log = logging.getLogger(__name__)


@functools.cache
def _build(component: Component) -> Environment | None:
    """A faulty one is named once, and harms no other."""
    try:
        return checked(component.load()())
    except Exception as error:
        log.warning("The environment '%s' is not loaded: %s", component.entry.name, error)
        return None


def checked(environment: Environment) -> Environment:
    for game in environment.games():
        if not re.fullmatch(r"\w[\w-]{0,59}", game.name):  # it names files
            raise DellError(f"A game's name is up to 60 letters, digits, - and _, unlike '{game.name}'.")
    return environment


def environments() -> Iterator[tuple[str, Environment]]:
    """The built-in comes first. Each is imported only once it is reached."""
    for name, component in catalogue().components["environment"].items():
        if environment := _build(component):
            yield name, environment


def locate(name: str) -> tuple[str, Environment, Game]:
    """The game that `name` means, however it is spelt, after its environment and that one's name."""
    for owner, environment in environments():
        if game := environment.find(name):
            return owner, environment, game
    hint = suggest(spelling_key(name), (game.name for _, each in environments() for game in each.games()))
    raise DellError(f"Unknown game '{name}'.{hint} `dell games` lists them all.")


def find_game(name: str) -> Game:
    return locate(name)[2]


def find_games(names: Iterable[str]) -> list[str]:
    """The proper spellings of `names`, each once. Some names stand for sets of games."""
    sets = {"paper": PAPER_GAMES, "benchmark": benchmark_games(), "pretraining": pretraining_games()}
    sets["atari-100k"] = atari_100k_games()
    found = (game for name in names for game in sets.get(name.casefold()) or [find_game(name).name])
    return list(dict.fromkeys(found))


def game_actions(name: str) -> tuple[int, ...]:
    """Those of the 18 joystick actions that the game uses."""
    _, environment, game = locate(name)
    return tuple(environment.actions(game))


def environments_of(games: Iterable[str]) -> list[ComponentConfig]:
    """As components, for their fingerprints and their provenance."""
    owners = sorted({locate(game)[0] for game in games})
    return [ComponentConfig(kind="environment", name=owner, options={}) for owner in owners]


def cache_name(game: str) -> str:
    """For what is measured once in a game. It changes with its environment's version, and with a plugin's source."""
    component = catalogue().component("environment", locate(game)[0])
    name = f"{game}.v{component.entry.version}"
    sources = own_sources(component)
    return f"{name}.{source_hash(sources)}" if sources else name
