"""One copy of an Atari game.

Loading a ROM takes as long as 300 steps, and ale-py takes a seed only when it loads one. So a machine loads its ROM
once, goes back to a clone of its first state for each seed, and draws the sticky actions itself. Only a
mode that is set up from the emulator's own generator is loaded again.
"""

import functools
from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np
from ale_py import Action, ALEInterface

from dellcli.envs.rom import RANDOM_MODES, Rules, rom_path
from dellcli.envs.score import ScoreCounter
from dellcli.envs.step import LateActions, joystick_actions, play_step

DRAWS = 512  # frames for which the chances are drawn at once


class Cartridge(NamedTuple):
    rom: str
    mode: int | None = None  # None is the game's default
    difficulty: int = 0


def obeyed_frames(seed: int, sticky_actions: float) -> Iterator[bool]:
    """Whether each frame takes the new action. These are ale-py's own draws, of which every other is player two's."""
    twister = np.random.RandomState(seed)
    while True:
        draws = twister.randint(2**32, size=2 * DRAWS, dtype=np.uint32)
        yield from (draws[::2] >= sticky_actions * 2**32).tolist()


class Machine:
    """Call `seed`, and then `reset` before each episode. Nothing that was played before a seed changes what follows."""

    screen: np.ndarray  # uint8 (H, W)

    def __init__(self, cartridge: Cartridge) -> None:
        self.cartridge = cartridge
        self.ale = _loaded(cartridge)
        self._actions = joystick_actions(self.ale)
        self._first_state = self.ale.cloneState(include_rng=True)

    def seed(self, seed: int, rules: Rules) -> None:
        if self.cartridge.mode in RANDOM_MODES.get(self.cartridge.rom, ()):
            self.ale = _loaded(self.cartridge, seed)
        else:
            self.ale.restoreState(self._first_state)
        self._obeyed = obeyed_frames(seed, rules.sticky_actions)
        self._rng = np.random.default_rng(seed)
        self._noops = max(rules.noops, 1)
        self._delay = rules.delay

    def reset(self) -> None:
        self.ale.reset_game()
        self._held = self._actions[0]
        for _ in range(self._rng.integers(self._noops)):
            self.ale.act(self._held)
        self._late = LateActions(self._delay)
        self.steps = 0
        self._counter = ScoreCounter()
        self.screen = self.ale.getScreenGrayscale()

    def step(self, action: int) -> tuple[int, bool]:
        """The reward, and whether the game is over."""
        reward, over, [self.screen] = play_step(self.ale, self._sticky(action), self.ale.getScreenGrayscale)
        self.steps += 1
        return self._counter.points(reward), over

    def _sticky(self, action: int) -> Iterator[Action]:
        """The action for each frame. The one before it is held until a frame obeys."""
        for obeyed in self._obeyed:
            arrived = self._late(action)
            if obeyed:
                self._held = self._actions[arrived]
            yield self._held

    def fork(self, action: int, steps: int) -> np.ndarray:
        """The screen that holding `action` would lead to. The game itself stays where it is."""
        spare = self._spare
        spare.restoreState(self.ale.cloneState())
        for _ in range(steps):
            _, _, [screen] = play_step(spare, repeat(self._actions[action]), spare.getScreenGrayscale)
        return screen

    @functools.cached_property
    def _spare(self) -> ALEInterface:
        """Forks play here. A clone leaves out a frame that is half drawn, so going back to one can change a game."""
        return _loaded(self.cartridge)


def _loaded(cartridge: Cartridge, seed: int = 0) -> ALEInterface:
    ale = ALEInterface()
    ale.setInt("random_seed", seed)  # or it would take the clock's
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(rom_path(cartridge.rom))
    if cartridge.mode is not None:
        ale.setMode(cartridge.mode)
    if cartridge.difficulty:
        ale.setDifficulty(cartridge.difficulty)
    return ale
