"""One episode with its screen in colour. It is slow, and made for videos."""

import functools
from contextlib import closing
from itertools import repeat

import numpy as np
from ale_py import AtariEnv

from dellcli.envs.environment import MAX_FRAMES
from dellcli.envs.games import AtariGame
from dellcli.envs.installed import find_game
from dellcli.envs.rom import RULES
from dellcli.envs.score import ScoreCounter
from dellcli.envs.screen import is_colourless
from dellcli.envs.step import LateActions, joystick_actions, play_step
from dellcli.envs.vector import GameEnv

FPS = 15
COLOURLESS_FRAMES = 2000


class Console:
    """An Atari game. `screen` is RGB, and `grey` is what an agent sees."""

    def __init__(self, game: str, seed: int, delay: int = 0) -> None:
        found = find_game(game)
        assert isinstance(found, AtariGame)
        self.env = AtariEnv(
            found.rom,
            found.mode,
            found.difficulty or None,
            frameskip=1,
            repeat_action_probability=RULES["dell"].sticky_actions,
            full_action_space=True,
            max_num_frames_per_episode=MAX_FRAMES,
        )
        self.actions = joystick_actions(self.env.ale)
        self.screen, _ = self.env.reset(seed=seed)
        self.grey = self.env.ale.getScreenGrayscale()
        self.score, self.over = 0.0, False
        self.counter = ScoreCounter()
        self._late = LateActions(delay)

    def step(self, action: int) -> None:
        ale = self.env.ale
        held = (self.actions[self._late(each)] for each in repeat(action))  # the emulator draws sticky actions itself
        reward, self.over, [self.screen, self.grey] = play_step(ale, held, ale.getScreenRGB, ale.getScreenGrayscale)
        self.score += self.counter.points(reward)

    def close(self) -> None:
        self.env.close()


class GreyConsole:
    """The same for a game of another environment, which gives no colour."""

    def __init__(self, game: str, seed: int, delay: int = 0) -> None:
        self.env, self.score, self.over = GameEnv(game, 1, full_screen=True, delay=delay), 0.0, False
        self.screen = self.grey = self.env.reset(seed=seed)[0][0]

    def step(self, action: int) -> None:
        frames, rewards, _, _, info = self.env.step([action])
        self.score, self.over = self.score + float(rewards[0]), "final_obs" in info
        self.screen = self.grey = info.get("final_obs", frames)[0]

    def close(self) -> None:
        self.env.close()


def open_console(game: str, seed: int, delay: int = 0) -> Console | GreyConsole:
    return (Console if isinstance(find_game(game), AtariGame) else GreyConsole)(game, seed, delay)


@functools.cache
def colourless_levels(game: str) -> np.ndarray:
    """uint8 (256,): the level on the emulator's grey screen for each one on a colour screen that has lost its colour.

    The emulator imitates how a PAL television loses colour on some frames, and its grey screen then shows other
    levels altogether. Policies learn from the grey screen.
    """
    counts = np.eye(256)
    with closing(Console(game, 0)) as console:
        ale = console.env.ale
        for frame in range(COLOURLESS_FRAMES):
            ale.act(console.actions[frame // 40 % 5])
            if frame % 10 == 0 and is_colourless(screen := ale.getScreenRGB()[::2, ::2]):
                np.add.at(counts, (screen[..., 0], ale.getScreenGrayscale()[::2, ::2]), 2)
    return counts.argmax(1).astype(np.uint8)
