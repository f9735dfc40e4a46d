"""Finding a game by name, among the installed environments."""

import functools
import logging
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dellcli.config import ComponentConfig
from dellcli.envs.environment import FRAME_SKIP, GYM_SUFFIX, Environment, Game
from dellcli.envs.games import PAPER_GAMES, atari_100k_games, benchmark_games, pretraining_games
from dellcli.errors import DellError, suggest
from dellcli.registry.catalogue import Component, catalogue
from dellcli.registry.sources import own_sources
from dellcli.storage.identity import digest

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
    names = [game.name for game in environment.games()]
    if twice := [name for name in names if names.count(name) > 1]:
        raise DellError(f"Two of its games are called '{twice[0]}'.")
    for game in environment.games():
        if not re.fullmatch(r"\w[\w-]{0,59}", game.name):  # it names files
            raise DellError(f"A game's name is up to 60 letters, digits, - and _, unlike '{game.name}'.")
    return environment


def environments() -> Iterator[tuple[str, Environment]]:
    """The built-in comes first."""
    for name, component in catalogue().components["environment"].items():
        if environment := _build(component):
            yield name, environment


class Located(NamedTuple):
    owner: str  # the environment's name
    environment: Environment
    game: Game


def locate(name: str) -> Located:
    """The game that `name` means, however it is spelt. An exact name wins, and one that could mean two is refused."""
    found: list[Located] = []
    refusals: list[DellError] = []
    for owner, environment in environments():
        try:
            if game := environment.find(name):
                found.append(Located(owner, environment, game))
        except DellError as error:
            refusals.append(error)
    exact = [each for each in found if each.game.name == name.strip()]
    if refusals and not exact:
        raise refusals[0]
    if not found:
        hint = suggest(name, (game.name for _, each in environments() for game in each.games()))
        raise DellError(f"Unknown game '{name}'.{hint} `dell games` lists them all.")
    chosen, *others = exact or found
    if others:
        meanings = " or ".join(f"{each.game.name} of the environment '{each.owner}'" for each in [chosen, *others])
        advice = "Rename one, or remove its plugin." if exact else "Give the exact name."
        raise DellError(f"'{name}' could mean {meanings}. {advice}")
    if GYM_SUFFIX.search(name) and not GYM_SUFFIX.search(chosen.game.name):
        log.warning("'%s' is read as %s. The suffix does not change DeLL's protocol.", name, chosen.game.name)
    return chosen


def find_game(name: str) -> Game:
    return locate(name).game


def is_exact_name(name: str) -> bool:
    """Whether an installed environment lists a game that is called just this."""
    return any(game.name == name for _, environment in environments() for game in environment.games())


def find_games(names: Iterable[str]) -> list[str]:
    """The proper spellings of `names`, each once. Some names stand for sets of games."""
    sets = {"paper": PAPER_GAMES, "benchmark": benchmark_games(), "pretraining": pretraining_games()}
    sets["atari-100k"] = atari_100k_games()
    found: list[str] = []
    for name in names:
        if name in sets and is_exact_name(name):
            raise DellError(f"'{name}' could mean a set of Atari's games or a plugin's game. Rename the plugin's.")
        is_set = name.casefold() in sets and not is_exact_name(name)
        found += sets[name.casefold()] if is_set else [find_game(name).name]
    return list(dict.fromkeys(found))


def game_actions(name: str) -> tuple[int, ...]:
    """Those of the 18 joystick actions that the game uses."""
    _, environment, game = locate(name)
    return tuple(environment.actions(game))


def check_delay(games: Iterable[str], delay: int) -> None:
    frameless = [game for game in games if not locate(game).environment.has_frames] if delay % FRAME_SKIP else []
    if frameless:
        raise DellError(f"{frameless[0]} has steps and no frames, so --delay must be a multiple of {FRAME_SKIP}.")


def environments_of(games: Iterable[str]) -> list[ComponentConfig]:
    """As components, for their fingerprints and their provenance."""
    owners = sorted({locate(game).owner for game in games})
    return [ComponentConfig(kind="environment", name=owner, options={}) for owner in owners]


def cache_name(game: str) -> str:
    """For what is measured once in a game. It changes with its environment's version, and with a plugin's source."""
    component = catalogue().component("environment", locate(game).owner)
    name = f"{game}.v{component.entry.version}"
    sources = own_sources(component)
    return f"{name}.{digest(sources)}" if sources else name
