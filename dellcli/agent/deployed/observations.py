"""From what gymnasium's and Stable-Baselines3's wrappers give to one screen."""

import functools
from typing import Any

import numpy as np

from dellcli.envs.screen import to_bytes
from dellcli.errors import DellError

SMALLEST, DEEPEST = 32, 16  # the least side of a picture, and the most frames in a stack
RAM = 128
OPAQUE = 255  # no grey frame of Atari's is this bright
# For a picture in colour: the least share of its uneven pixels that motion cannot explain, and of its lit ones.
UNMOVED, TINTED = 0.6, 0.004


def latest_screen(observation: Any, previous: Any = None) -> np.ndarray:
    """uint8 (H, W) grey or (H, W, 3) RGB: the picture, or the last one of a stack.

    Three channels may be colours or grey frames. `previous`, a copy of the observation before, settles which.
    """
    if isinstance(observation, tuple | list) and observation and isinstance(observation[-1], dict):
        raise DellError("That is all that `reset` or `step` returned. Unpack it: `observation, info = env.reset()`.")
    channels = _channels(observation)
    if channels.shape[2] in (2, 4) and _is_alpha(channels, previous):
        channels = channels[..., :-1]
    # With four axes, the frames have one of their own.
    if channels.shape[2] % 3 or (np.ndim(observation) == 3 and _are_grey_frames(channels, previous)):
        return channels[..., -1]
    return channels[..., -3:]


def _channels(observation: Any) -> np.ndarray:
    """uint8 (H, W, C)."""
    given = np.asarray(observation) if not isinstance(observation, dict) else np.zeros(0)
    channels = _channels_last(given)
    if channels is None or given.dtype.kind not in "uif":
        raise DellError(
            f"An observation must be a picture of the screen, or a stack of them; got {given.dtype} {given.shape}. "
            "RAM will not do. For several environments at once, use `agent.batch(observations)`."
        )
    picture = to_bytes(channels)
    if picture is None:
        raise DellError(
            "An observation's values must be from 0 to 1 or from 0 to 255. Leave out any normalising wrapper."
        )
    return picture


def _channels_last(stack: np.ndarray) -> np.ndarray | None:
    """Frames are stacked along the first axis or the last, and their colours may lie along the same one."""
    match stack.shape:
        case (height, width):
            is_ram = width == RAM != height
            return stack[..., None] if min(height, width) >= SMALLEST and not is_ram else None
        case (depth, 84, 84) if depth:
            return stack[-1, ..., None]
        case (height, width, depth) if min(height, width) >= SMALLEST and 0 < depth <= DEEPEST:
            return stack
        case (depth, height, width) if min(height, width) >= SMALLEST and 0 < depth <= DEEPEST:
            return np.moveaxis(stack, 0, 2)
        case (depth, _, _, 1 | 3) | (depth, 1 | 3, _, _) if 0 < depth <= DEEPEST:
            return _channels_last(stack[-1])
    return None


def _is_alpha(channels: np.ndarray, previous: Any) -> bool:
    """The last channel is all 0, as screen grabbers leave it, or mostly opaque and unlike the one before it."""
    if not channels[..., -1].any():
        return not _follows(channels, previous)  # or else it is a stack's black frame
    opaque = channels[..., -1] == OPAQUE
    return bool(opaque.all() or (opaque & (channels[..., -2] != OPAQUE)).mean() > 0.5)


def _follows(channels: np.ndarray, previous: Any) -> bool | None:
    """Whether it is the stack before, moved on by a frame. None if there is none of its shape."""
    if previous is None or (before := _channels(previous)).shape != channels.shape:
        return None
    return np.array_equal(channels[..., :-1], before[..., 1:])


def _are_grey_frames(channels: np.ndarray, previous: Any) -> bool:
    """Of a multiple of three channels. Where the last three are equal, either reading gives the same screen."""
    last = channels[..., -3:]
    if not _uneven(last).any():
        return False
    if not last[..., 0].any() and (not last[..., 1].any() or _only_move(last[..., 1:])):
        return True  # a stack is padded with black after a reset
    if (follows := _follows(channels, previous)) is not None:
        return follows
    if channels.shape[2] > 3 and channels[..., -4].any():  # like frames lie side by side, and like colours three apart
        beside, apart = (np.count_nonzero(channels[..., -1] != channels[..., back]) for back in (-2, -4))
        return bool(beside <= apart)
    return _only_move(last)


def _uneven(channels: np.ndarray) -> np.ndarray:
    """bool (H, W): where the channels differ."""
    return functools.reduce(np.logical_or, (channels[..., 0] != each for each in np.moveaxis(channels, 2, 0)[1:]))


def _only_move(channels: np.ndarray) -> bool:
    """Things that move leave each frame with the same levels, while colours give each channel levels of its own."""
    counts = np.array([np.bincount(channel.ravel(), minlength=256) for channel in np.moveaxis(channels, 2, 0)])
    uneven = int(np.count_nonzero(_uneven(channels)))
    lit = int(np.count_nonzero(channels[..., -1]))
    unexplained = int(np.ptp(counts, axis=0).sum()) / 2
    return unexplained <= max(UNMOVED * uneven, TINTED * lit)
