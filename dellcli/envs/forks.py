"""Random play with the truth about the player, from forks of the emulator.

From one state the stick is held four ways. The pixels that then differ are those that the player controls.
"""

from dataclasses import dataclass

import numpy as np

from dellcli.envs.games import AtariGame
from dellcli.envs.installed import find_game, game_actions
from dellcli.envs.machine import Cartridge, Machine
from dellcli.envs.random_play import BEAT, CHANGE_ACTION, NEAR_PLAYER
from dellcli.envs.rom import RULES
from dellcli.errors import DellError
from dellcli.runtime.seeds import derive

RUNS = 16  # these two are as in the warm-up of a lesson
STEPS = 256

FORK_EVERY = 12  # steps
STICK_WAYS = (2, 3, 4, 5)  # up, right, left and down
HELD = 2  # steps
WHOLE_SCENE = 1500  # pixels. If as many differ, the stick has moved the view


@dataclass(frozen=True)
class ForkedPlay:
    """T steps of N runs, (T, N) each unless it says otherwise."""

    screens: np.ndarray  # uint8 (T, N, H, W)
    actions: np.ndarray  # uint8: those that led to the screens
    reset: np.ndarray  # bool: whether the screen opens an episode
    rewarded: np.ndarray  # bool: whether the score rose on the way to it
    died: np.ndarray  # bool: whether a life or the game was lost
    steered: np.ndarray  # bool (forks, N, H, W). It is empty where the stick changes nothing, or the whole scene

    @property
    def forked(self) -> np.ndarray:
        """(forks,): the step of each."""
        return np.arange(FORK_EVERY - 1, len(self.screens), FORK_EVERY)


def forkable(game: str) -> AtariGame:
    found = find_game(game)
    if not isinstance(found, AtariGame):
        raise DellError(f"{found.name} is not a game of the Atari emulator, which is the only one that can be forked.")
    return found


def play_forked(game: str, seed: int, runs: int = RUNS, steps: int = STEPS) -> ForkedPlay:
    found = forkable(game)
    machine = Machine(Cartridge(found.rom, found.mode, found.difficulty))
    played = [_run(machine, game_actions(game), derive(seed, run), steps) for run in range(runs)]
    return ForkedPlay(*(np.stack(column, 1) for column in zip(*played, strict=True)))


def _run(machine: Machine, legal: tuple[int, ...], seed: int, steps: int) -> list[np.ndarray]:
    rng = np.random.default_rng(derive(seed, "actions"))
    machine.seed(seed, RULES["dell"])
    machine.reset()
    action = rng.choice(legal)
    rows = []
    steered = []
    for step in range(steps):
        if step % BEAT == 0 and rng.random() < CHANGE_ACTION:
            action = rng.choice(legal)
        lives = machine.ale.lives()
        reward, over = machine.step(action)
        died = over or machine.ale.lives() < lives
        if over:
            machine.reset()
        rows.append((machine.screen, np.uint8(action), over or step == 0, reward > 0, died))
        if (step + 1) % FORK_EVERY == 0:
            steered.append(_steered(machine))
    return [*map(np.array, zip(*rows, strict=True)), np.array(steered)]


def _steered(machine: Machine) -> np.ndarray:
    differs = np.ptp([machine.fork(action, HELD) for action in STICK_WAYS], axis=0) > 0
    return differs & (differs.sum() < WHOLE_SCENE)


def is_on_player(steered: np.ndarray, place: np.ndarray) -> bool:
    """Of one fork's bool (H, W), and a row and column."""
    return bool((np.abs(np.argwhere(steered) - place) <= NEAR_PLAYER).all(1).any())
