"""The built-in environment: Atari's games, with their modes and difficulties."""

import dataclasses
from itertools import product
from typing import Any

from gymnasium.vector import VectorEnv

from dellcli.envs.emulator import Emulator
from dellcli.envs.environment import Environment, EnvRequest, spelling_key
from dellcli.envs.games import AtariGame, all_games, known_game, split_variant, variant_name
from dellcli.envs.machine import Cartridge
from dellcli.envs.rom import UNPLAYABLE_MODES, facts
from dellcli.errors import DellError

# Loading one of these ROMs ends the process from inside the emulator.
UNPLAYABLE = ("combat", "joust", "mazecraze", "warlords")


class Atari(Environment):
    has_frames = True

    def games(self) -> list[AtariGame]:
        return all_games()

    def actions(self, game: Any) -> tuple[int, ...]:
        return facts(game.rom).actions

    def make(self, request: EnvRequest) -> VectorEnv:
        game = request.game
        assert isinstance(game, AtariGame)
        return Emulator(Cartridge(game.rom, game.mode, game.difficulty), request)

    def find(self, name: str) -> AtariGame | None:
        base, mode, difficulty = split_variant(name)
        if spelling_key(base) in UNPLAYABLE:
            raise DellError(f"{base} cannot be played: the emulator has no one-player mode for it.")
        game = known_game(base)
        return game if game is None or (mode, difficulty) == (None, 0) else _variant(game, mode, difficulty)

    def variants(self, game: Any) -> list[AtariGame]:
        base, known = known_game(split_variant(game.name)[0]), facts(game.rom)
        assert base is not None
        return [_variant(base, mode, difficulty) for mode, difficulty in product(known.modes, known.difficulties)]


def _variant(game: AtariGame, mode: int | None, difficulty: int) -> AtariGame:
    """The default mode at difficulty 0 is the game itself, and has its name."""
    known = facts(game.rom)
    mode = known.modes[0] if mode is None else mode
    if mode in UNPLAYABLE_MODES.get(game.rom, ()):
        raise DellError(f"{game.name}'s mode {mode} cannot be played: it ends at once, or ignores the stick.")
    for what, value, choices in (("mode", mode, known.modes), ("difficulty", difficulty, known.difficulties)):
        if value not in choices:
            raise DellError(f"{game.name} has no {what} {value}. Choose from: {', '.join(map(str, choices))}.")
    if (mode, difficulty) == (known.modes[0], 0):
        return game
    # What was published is the default mode's score, and a variant may be much harder or easier.
    name = variant_name(game.name, mode, difficulty)
    return dataclasses.replace(game, name=name, mode=mode, difficulty=difficulty, published_max=None, max_source=None)
