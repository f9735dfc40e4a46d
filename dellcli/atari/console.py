"""One game under the protocol's settings, with its screen in colour. It is slow, and made for films."""

import gymnasium
import numpy as np
from ale_py import AtariEnv

from dellcli.atari.emulator import ACTIONS, FRAME_SKIP, MAX_FRAMES, STICKY_ACTIONS, WITHOUT_BUTTON
from dellcli.atari.games import find_game
from dellcli.atari.screen import to_frame


class Console:
    """Plays one episode. `screen` is RGB, and `frame` is what an agent sees."""

    def __init__(self, game: str, seed: int) -> None:
        self.env = AtariEnv(
            find_game(game).rom,
            frameskip=1,
            repeat_action_probability=STICKY_ACTIONS,
            full_action_space=True,
            max_num_frames_per_episode=MAX_FRAMES,
        )
        has_button = self.env.action_space == gymnasium.spaces.Discrete(ACTIONS)
        self.indices = np.arange(ACTIONS) if has_button else WITHOUT_BUTTON
        self.screen, _ = self.env.reset(seed=seed)
        self.score, self.over = 0.0, False

    @property
    def frame(self) -> np.ndarray:
        return to_frame(self.screen)

    def step(self, action: int) -> None:
        screens = [self.screen]
        while len(screens) <= FRAME_SKIP and not self.over:
            screen, reward, terminated, truncated, _ = self.env.step(self.indices[action])
            screens.append(screen)
            self.score, self.over = self.score + float(reward), terminated or truncated
        self.screen = np.maximum(*screens[-2:])  # many games draw sprites on alternate frames

    def close(self) -> None:
        self.env.close()
