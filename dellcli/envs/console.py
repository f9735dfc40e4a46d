"""One game under the protocol's settings, with its screen in colour. It is slow, and made for videos."""

import gymnasium
import numpy as np
from ale_py import AtariEnv

from dellcli.envs.emulator import ACTIONS, FRAME_SKIP, MAX_FRAMES, STICKY_ACTIONS, WITHOUT_BUTTON
from dellcli.envs.games import find_game
from dellcli.envs.screen import to_frame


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
        self.grey = self.env.ale.getScreenGrayscale()
        self.score, self.over = 0.0, False

    @property
    def frame(self) -> np.ndarray:
        return to_frame(self.grey)  # in AirRaid the emulator's grey is not its colours' brightness

    def step(self, action: int) -> None:
        screens, greys = [self.screen], [self.grey]
        while len(screens) <= FRAME_SKIP and not self.over:
            screen, reward, terminated, truncated, _ = self.env.step(self.indices[action])
            screens.append(screen)
            greys.append(self.env.ale.getScreenGrayscale())
            self.score, self.over = self.score + float(reward), terminated or truncated
        # Many games draw sprites on alternate frames.
        self.screen, self.grey = np.maximum(*screens[-2:]), np.maximum(*greys[-2:])

    def close(self) -> None:
        self.env.close()
