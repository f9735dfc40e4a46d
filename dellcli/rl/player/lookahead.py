"""A stored `look-ahead` network's action values, in compiled passes."""

import numpy as np

from dellcli.rl.player.joystick import BUTTON_OF, DIRECTION_OF, DIRECTIONS
from dellcli.rl.player.kernels import kernel
from dellcli.rl.player.mlp import HEADS, Arrays, MlpPass, floats, head_halves, head_values
from dellcli.rl.player.policy import Coding

FULL = 127  # the code of a measure of 1
INPUT_SCALE = 2 / FULL
CONTEXT_SCALE = 0.3
TERM_SCALE = 0.3


def _turns() -> np.ndarray:
    agreement = DIRECTIONS[DIRECTION_OF] @ DIRECTIONS.T / 2
    same = DIRECTION_OF[:, None] == np.arange(len(DIRECTIONS))
    return np.stack([agreement.clip(min=0), (-agreement).clip(min=0), same], 2).astype(np.float32)


# (18, 9, 3), by the last action: how far each direction goes on that way, how far it turns back, and if it is the same.
TURNS = _turns()


def measures_in(coding: Coding) -> int:
    """How many of each direction's codes are the encoder's measures. The turns follow them."""
    return max(coding.look_ahead - TURNS.shape[2], 0)


class LookAheadPass(MlpPass):
    version = 1

    def __init__(self, policy: Arrays) -> None:
        super().__init__(policy)
        self.measures = measures_in(Coding.read(policy))
        if self.measures:
            names = ("look.weight", "look.bias", "context.weight", "look_head.weight", "look_straight.weight")
            weight, bias, context, head, straight = floats(policy, *names)
            (centre,) = floats(policy, "look_centre")
            layer = np.vstack([weight, straight]) * np.float32(INPUT_SCALE)  # the two straight terms come last
            self.look = np.ascontiguousarray(layer.T)
            offsets = np.append(bias, [0, 0]).astype(np.float32) - layer @ centre
            self.context = np.column_stack([np.vstack([CONTEXT_SCALE * context, 0 * context[:2]]), offsets])
            self.look_head = (head * head_halves(len(bias), 2)).reshape(HEADS, 2, -1).mean(0)

    def __call__(self, inputs: np.ndarray, last: np.ndarray) -> np.ndarray:
        if not self.measures:
            return super().__call__(inputs, last)
        split = inputs.shape[1] - len(DIRECTIONS) * self.measures
        hidden = self.hidden(np.ascontiguousarray(inputs[:, :split]), last)
        values = head_values(self.head, hidden)
        _add_terms(values, self.look, self.look_head, head_values(self.context, hidden), inputs, last)
        return values


@kernel
def _add_terms(
    values: np.ndarray, look: np.ndarray, head: np.ndarray, context: np.ndarray, inputs: np.ndarray, last: np.ndarray
) -> None:
    measures = len(look) - TURNS.shape[2]
    units = head.shape[1]
    terms = np.empty((len(DIRECTIONS), 2), np.float32)
    for row in range(len(values)):
        for direction in range(len(DIRECTIONS)):
            start = inputs.shape[1] - (len(DIRECTIONS) - direction) * measures
            sums = context[row].copy()
            for n in range(len(look)):
                measure = inputs[row, start + n] if n < measures else TURNS[last[row], direction, n - measures]
                code = min(np.rint(measure * np.float32(FULL)), np.float32(FULL))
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
