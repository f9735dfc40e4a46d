"""Random play, with the methods of a deployed agent."""

import numpy as np

from dellcli.envs.installed import game_actions


class RandomPlay:
    def __init__(self, game: str, seed: int) -> None:
        self._actions = game_actions(game)
        self._rng = np.random.default_rng(seed)

    def __call__(self, picture: np.ndarray) -> int:
        return int(self._rng.choice(self._actions))

    def observe(self, *outcome: object) -> None:
        pass

    def reset(self) -> None:
        pass
