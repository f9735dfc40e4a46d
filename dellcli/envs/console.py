"""One episode with its screen in colour. It is slow, and made for videos."""

import functools
from contextlib import closing

import numpy as np
from ale_py import AtariEnv

from dellcli.envs.environment import FRAME_SKIP, MAX_FRAMES
from dellcli.envs.games import AtariGame
from dellcli.envs.installed import find_game
from dellcli.envs.rom import RULES, action_indices
from dellcli.envs.score import ScoreCounter
from dellcli.envs.screen import is_colourless
from dellcli.envs.vector import GameEnv

FPS = 15
COLOURLESS_FRAMES = 2000


class Console:
    """An Atari game. `screen` is RGB, and `grey` is what an agent sees."""

    def __init__(self, game: str, seed: int) -> None:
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
        self.actions = self.env.ale.getLegalActionSet()
        self.indices = action_indices(len(self.actions))
        self.screen, _ = self.env.reset(seed=seed)
        self.grey = self.env.ale.getScreenGrayscale()
        self.score, self.over = 0.0, False
        self.counter = ScoreCounter()

    def step(self, action: int) -> None:
        ale, screens, greys = self.env.ale, [], []
        for frame in range(FRAME_SKIP):
            reward = ale.act(self.actions[self.indices[action]])
            self.over = ale.game_over()
            self.score += self.counter.points(reward)
            if frame >= FRAME_SKIP - 2 or self.over:  # many games draw sprites on alternate frames
                screens.append(ale.getScreenRGB())
                greys.append(ale.getScreenGrayscale())
            if self.over:
                break
        self.screen, self.grey = np.max(screens, 0), np.max(greys, 0)

    def close(self) -> None:
        self.env.close()


class GreyConsole:
    """The same for a game of another environment, which gives no colour."""

    def __init__(self, game: str, seed: int) -> None:
        self.env, self.score, self.over = GameEnv(game, 1, full_screen=True), 0.0, False
        self.screen = self.grey = self.env.reset(seed=seed)[0][0]

    def step(self, action: int) -> None:
        frames, rewards, _, _, info = self.env.step([action])
        self.score, self.over = self.score + float(rewards[0]), "final_obs" in info
        self.screen = self.grey = info.get("final_obs", frames)[0]

    def close(self) -> None:
        self.env.close()


def open_console(game: str, seed: int) -> Console | GreyConsole:
    return (Console if isinstance(find_game(game), AtariGame) else GreyConsole)(game, seed)


@functools.cache
def colourless_levels(game: str) -> np.ndarray:
    """uint8 (256,): the level on the emulator's grey screen for each one on a colour screen that has lost its colour.

    The emulator imitates how a PAL television loses colour on some frames, and its grey screen then shows other
    levels altogether. Policies learn from the grey screen.
    """
    counts = np.eye(256)
    with closing(Console(game, 0)) as console:
        for step in range(COLOURLESS_FRAMES):
            screen = console.env.step(console.indices[step // 40 % 5])[0][::2, ::2]
            if step % 10 == 0 and is_colourless(screen):
                np.add.at(counts, (screen[..., 0], console.env.ale.getScreenGrayscale()[::2, ::2]), 2)
    return counts.argmax(1).astype(np.uint8)
