"""What a game's ROM says about it, and the rules under which it is played."""

import contextlib
import functools
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ale_py import ALEInterface, LoggerMode, roms

# Skiing and LostLuggage have no button. There an action is its stick direction, as an index into their nine.
WITHOUT_BUTTON = np.array([0, 0, *range(1, 9), *range(1, 9)])

# The emulator lists these, but DemonAttack's end at every step, TicTacToe3D's waits for a second player, and none of
# Casino's own actions moves the cursor in its poker solitaire. scripts/find_unplayable_modes.py tries them all.
UNPLAYABLE_MODES = {"casino": (3,), "demon_attack": (3, 5, 7), "tic_tac_toe_3d": (8,)}

# To reach these the emulator holds the select switch for a random time, from which the game lays out its rooms.
RANDOM_MODES = {"adventure": (1, 2)}

ALEInterface.setLoggerMode(LoggerMode.Error)


class Rules(NamedTuple):
    sticky_actions: float
    noops: int  # an episode starts with fewer than this many, drawn at random
    delay: int = 0  # frames by which actions are late


RULES = {"dell": Rules(0.25, 0), "atari-100k": Rules(0.0, 30)}


class Facts(NamedTuple):
    actions: tuple[int, ...]
    screen: tuple[int, int]
    modes: list[int]  # those that can be played. The default comes first, here and in the next
    difficulties: list[int]


def rom_path(rom: str) -> Path:
    with contextlib.redirect_stdout(sys.stderr):  # ale-py prints when ALE_ROMS_DIR is set
        path = roms.get_rom_path(rom)
    assert path is not None
    return path


@functools.cache
def facts(rom: str) -> Facts:
    ale = ALEInterface()
    ale.loadROM(rom_path(rom))
    actions = tuple(action.value for action in ale.getMinimalActionSet())
    modes = [mode for mode in ale.getAvailableModes() if mode not in UNPLAYABLE_MODES.get(rom, ())]
    difficulties = sorted({0, *ale.getAvailableDifficulties()})  # Backgammon does not list the one that it starts in
    return Facts(actions, ale.getScreenDims(), modes, difficulties)


def action_indices(legal: int) -> np.ndarray:
    """For each of the 18 actions, its place among a game's legal ones."""
    return np.arange(legal) if legal == len(WITHOUT_BUTTON) else WITHOUT_BUTTON
