"""A stored `look-ahead` network's action values, in compiled passes."""

import numpy as np

from dellcli.rl.player.coding import FULL
from dellcli.rl.player.joystick import BUTTON_OF, DIRECTION_OF, DIRECTIONS
from dellcli.rl.player.kernels import kernel
from dellcli.rl.player.mlp import HEADS, Arrays, MlpPass, floats, head_halves, head_values

INPUT_SCALE = 2 / FULL
CONTEXT_SCALE = 0.3
TERM_SCALE = 0.3


class LookAheadPass(MlpPass):
    version = 1

    def __init__(self, policy: Arrays) -> None:
        super().__init__(policy)
        if self.encode.look_ahead:
            names = ("look.weight", "look.bias", "context.weight", "look_head.weight", "look_straight.weight")
            weight, bias, context, head, straight = floats(policy, *names)
            (centre,) = floats(policy, "look_centre")
            layer = np.vstack([weight, straight]) * np.float32(INPUT_SCALE)  # the two straight terms come last
            self.look = np.ascontiguousarray(layer.T)
            offsets = np.append(bias, [0, 0]).astype(np.float32) - layer @ centre
            self.context = np.column_stack([np.vstack([CONTEXT_SCALE * context, 0 * context[:2]]), offsets])
            self.look_head = (head * head_halves(len(bias), 2)).reshape(HEADS, 2, -1).mean(0)
            self.directions = np.unique(DIRECTION_OF[policy["mask"] == 0])

    def of_codes(self, codes: np.ndarray) -> np.ndarray:
        if not self.encode.look_ahead:
            return super().of_codes(codes)
        hidden = self.hidden(codes)
        values = head_values(self.head, hidden)
        _add_terms(values, self.look, self.look_head, head_values(self.context, hidden), codes, self.directions)
        return values


@kernel
def _add_terms(
    values: np.ndarray, look: np.ndarray, head: np.ndarray, context: np.ndarray, codes: np.ndarray, used: np.ndarray
) -> None:
    """`used` lists the directions that the game has."""
    units = head.shape[1]
    terms = np.zeros((len(DIRECTIONS), 2), np.float32)
    for row in range(len(values)):
        for direction in used:
            start = codes.shape[1] - (len(DIRECTIONS) - direction) * len(look)
            sums = context[row].copy()
            for n in range(len(look)):
                code = np.float32(codes[row, start + n])
                if code > 0:
                    for unit in range(len(sums)):
                        sums[unit] += code * look[n, unit]
            for button in range(2):
                term = sums[units + button]
                for unit in range(units):
                    term += head[button, unit] * max(sums[unit], np.float32(0))
                terms[direction, button] = TERM_SCALE * term
        for action in range(values.shape[1]):
            values[row, action] += terms[DIRECTION_OF[action], BUTTON_OF[action]]
