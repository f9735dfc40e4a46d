"""The 18 joystick actions, as the stick's direction and the button."""

import numpy as np

from dellcli.envs.random_play import NEAR_PLAYER as NEAR_PLAYER

# Right and down are positive. The order is the emulator's.
DIRECTIONS = np.array([(0, 0), (0, -1), (1, 0), (-1, 0), (0, 1), (1, -1), (-1, -1), (1, 1), (-1, 1)], np.float32)
DIRECTION_OF = np.array([0, 0, *range(1, 9), *range(1, 9)])  # which of the nine DIRECTIONS each action has
BUTTON_OF = np.array([0, 1, *[0] * 8, *[1] * 8])


def _factors() -> np.ndarray:
    stick = DIRECTIONS[DIRECTION_OF]
    return np.column_stack([stick, np.abs(stick) - 0.5, 2 * BUTTON_OF - 1]).astype(np.float32)


# (18, 5). An action's value or logit is a sum over these, so what is learned about "left" also serves "left and fire".
FACTORS = _factors()
