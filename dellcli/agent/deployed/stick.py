"""Whether the picture answers the stick. A game does. A blank or frozen screen, snow and an attract mode do not."""

from collections import deque

import numpy as np

from dellcli.envs.screen import EDGE, shown
from dellcli.rl.player.joystick import FACTORS
from dellcli.rl.player.kernels import kernel

STILL = 32  # steps without a change, after which the picture counts as frozen
# The steps until it is in doubt: with no answer or reward, and with no answer, since an attract mode may pay.
QUIET, UNANSWERED = 512, 2048
WAITS = 3  # a game that is slower than that gets this many times as long as it last took,
SLOWEST = 8  # up to this many times the usual

SHADES = 32
BANDS = 7  # of rows, and of columns
DELAYS = 4  # a game may take fewer steps than this to answer
BLOCK = 4  # steps that count as one observation
MEMORIES = np.array([512, 8192])  # steps, over which evidence fades: for games that answer plainly, and for faint ones
SURE = 5.0  # standard errors, which chance seldom reaches


class StickCheck:
    """For one stay in a game. It goes by whatever actions are taken, and random ones tell it most.

    Some games answer too faintly to show it for many thousands of steps. So until a game has answered, rewards will do.
    """

    def __init__(self, is_prompt: bool = False) -> None:
        """`is_prompt` is what an earlier stay found."""
        self.answers = 0
        self._was_prompt = is_prompt
        self._evidence = Evidence()
        self._most_quiet = QUIET
        self._most_unanswered = UNANSWERED
        self._before: np.ndarray | None = None
        self._still = 0
        self._unanswered = 0  # the steps that moved, since the last answer
        self._quiet = 0  # likewise, since the last answer or reward
        self._is_rewarded = False

    def see(self, screen: np.ndarray, action: int, reward: float) -> None:
        """A uint8 (H, W) screen, with the action that led to it and what that earned."""
        before = self._before if self._before is not None and self._before.shape == screen.shape else screen
        self._before = screen
        changes = _changes(screen, before)
        self._still = 0 if reward or changes.any() else self._still + 1
        if not shown(screen[None])[0]:
            self._still = STILL
        if self.is_frozen:
            return
        self._unanswered += 1
        self._quiet = 0 if reward else self._quiet + 1
        self._is_rewarded |= bool(reward)
        if self._evidence.add(action, _measures(changes, reward)) >= SURE:
            self.answers += 1
            self._most_quiet = _patience(self._most_quiet, QUIET, self._quiet)
            self._most_unanswered = _patience(self._most_unanswered, UNANSWERED, self._unanswered)
            self._unanswered = self._quiet = 0
            self._evidence = Evidence()

    @property
    def is_frozen(self) -> bool:
        """Or blank."""
        return self._still >= STILL

    @property
    def overdue(self) -> int:
        """For how many steps the picture has been in doubt."""
        unanswered = self._unanswered if self.answers or self._was_prompt else 0
        return max(self._quiet - self._most_quiet, unanswered - self._most_unanswered, 0)

    @property
    def is_prompt(self) -> bool:
        """Whether the game is known to answer within the usual time."""
        return self._was_prompt or (self.answers > 0 and self._most_unanswered == UNANSWERED)

    @property
    def is_play(self) -> bool:
        return not (self.is_frozen or self.overdue)

    @property
    def has_just_answered(self) -> bool:
        """Or paid."""
        return not (self._quiet or self.overdue or self.is_frozen)

    @property
    def shows_a_game(self) -> bool:
        return self.answers > 0 or (self._is_rewarded and not self._was_prompt)


def _patience(before: int, usual: int, waited: int) -> int:
    """After an answer. It grows only if that came too late."""
    most = SLOWEST * usual if waited > before else before
    return min(max(WAITS * waited, usual), most)


class Evidence:
    """How each measure of the picture changes after each control of the stick has changed.

    Changes are compared, and not states, because a policy that only watches a game also moves along with it.
    """

    def __init__(self) -> None:
        self._controls: deque[np.ndarray] = deque(maxlen=DELAYS + 1)
        self._measures: deque[np.ndarray] = deque(maxlen=DELAYS + 1)
        self._block: np.ndarray | float = 0.0  # (DELAYS, controls, measures)
        self._sums: np.ndarray | float = 0.0  # the same for each memory, as are the squares
        self._squares: np.ndarray | float = 0.0
        self._steps = 0

    def add(self, action: int, measures: np.ndarray) -> float:
        """At the end of a block, by how many standard errors the clearest pair goes together. Otherwise 0."""
        self._controls.append(FACTORS[action])
        self._measures.append(measures)
        if len(self._controls) <= DELAYS:
            return 0.0
        pushes = np.diff(self._controls, axis=0)
        answers = np.sign(measures - np.array(self._measures)[:-1])  # since just before each push
        self._block = self._block + pushes[:, :, None] * answers[:, None]
        self._steps += 1
        if self._steps % BLOCK:
            return 0.0
        kept = (1 - BLOCK / MEMORIES).astype(np.float32)[:, None, None, None]
        self._sums = kept * self._sums + self._block
        self._squares = kept**2 * self._squares + np.square(self._block)
        self._block = 0.0
        return float(np.sqrt((np.square(self._sums) / (self._squares + 1e-6)).max()))


def _measures(changes: np.ndarray, reward: float) -> np.ndarray:
    """Which way each shade has moved: over all, across each band of rows and down each of columns. And how much."""
    counts = changes[..., :1]
    came, went = changes[..., 1:] / np.maximum(counts, 1)
    moves = np.sign(np.rint(came - went)) * counts.all(0)
    rows, columns = moves[:, 1 : 1 + BANDS, 1], moves[:, 1 + BANDS :, 0]
    parts = moves[:, 0], rows, columns, counts[0, :, 0], np.sign(reward)
    return np.concatenate([np.ravel(part) for part in parts], dtype=np.float32)


@kernel
def _changes(screen: np.ndarray, before: np.ndarray) -> np.ndarray:
    """float32 (2, SHADES, 1 + 2 * BANDS, 3): the pixels that each shade came to and went from.

    Their number, and the sums of their rows and columns, are given over all, for each band of rows and each of columns.
    """
    height, width = screen.shape
    sums = np.zeros((2, SHADES, 1 + 2 * BANDS, 3), np.float32)
    for y in range(height):
        for x in range(width):
            if abs(np.int32(screen[y, x]) - np.int32(before[y, x])) > EDGE:
                for way, level in enumerate((screen[y, x], before[y, x])):
                    for band in (0, 1 + y * BANDS // height, 1 + BANDS + x * BANDS // width):
                        cell = sums[way, np.int64(level) * SHADES // 256, band]
                        cell[0] += 1
                        cell[1] += y
                        cell[2] += x
    return sums
