"""One step of the emulator, for everything that plays an Atari game."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np
from ale_py import Action, ALEInterface

from dellcli.envs.environment import FRAME_SKIP
from dellcli.envs.rom import action_indices


def play_step(
    ale: ALEInterface,
    actions: Iterator[Action],
    *views: Callable[[], np.ndarray],
    frames: int = FRAME_SKIP,
    is_over: Callable[[], bool] | None = None,
) -> tuple[int, bool, list[np.ndarray]]:
    """Play a step's frames, or fewer if the game ends. Each frame that is played takes the next of `actions`.

    Returns the change in the score, whether the game is over, and a screen from each of `views`, such as
    `ale.getScreenRGB`. It has the brighter pixels of the last two frames, since many games draw sprites on only one.
    `is_over` takes the place of the emulator's own word on whether the game has ended.
    """
    is_over = is_over or ale.game_over
    reward = 0
    seen = []
    for frame in range(frames):
        reward += ale.act(next(actions))
        over = is_over()
        if over or frame >= frames - 2:
            seen.append([view() for view in views])
        if over:
            break
    return reward, over, list(map(np.maximum, seen[0], seen[-1]))


class LateActions:
    """Those of one episode that are on their way to the game. It opens with nothing pressed."""

    def __init__(self, delay: int) -> None:
        self._waiting = deque([0] * delay)

    def __call__(self, action: int) -> int:
        """The action that arrives, as this one sets out."""
        self._waiting.append(action)
        return self._waiting.popleft()


def joystick_actions(ale: ALEInterface) -> list[Action]:
    """What each of the joystick's 18 actions is in the loaded game."""
    legal = ale.getLegalActionSet()
    return [legal[index] for index in action_indices(len(legal))]
