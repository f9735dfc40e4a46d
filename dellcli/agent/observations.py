"""From what gymnasium's and Stable-Baselines3's wrappers give to one screen."""

from typing import Any

import numpy as np

from dellcli.errors import DellError

SMALLEST, DEEPEST = 32, 16  # the least side of a picture, and the most frames in a stack
RAM = 128


def latest_screen(observation: Any) -> np.ndarray:
    """uint8 (H, W) grey or (H, W, 3) RGB: the picture, or the last one of a stack."""
    if isinstance(observation, tuple | list) and observation and isinstance(observation[-1], dict):
        raise DellError("That is all that `reset` or `step` returned. Unpack it: `observation, info = env.reset()`.")
    given = np.asarray(observation) if not isinstance(observation, dict) else np.zeros(0)
    picture = _unstacked(given)
    if picture is None or given.dtype.kind not in "uif":
        raise DellError(
            f"An observation must be a picture of the screen, or a stack of them; got {given.dtype} {given.shape}. "
            "RAM will not do. For several environments at once, use `agent.batch(observations)`."
        )
    return _as_bytes(picture)


def _unstacked(stack: np.ndarray) -> np.ndarray | None:
    """Stacks have their frames along the first axis or the last, and colours may lie along the same one."""
    shape = stack.shape
    long = [axis for axis, length in enumerate(shape) if length >= SMALLEST]
    if (
        len(long) != 2
        or long[1] != long[0] + 1
        or len(shape) > 4
        or not stack.size
        or shape == (shape[0], RAM) != (RAM, RAM)
    ):
        return None
    before, after = shape[: long[0]], shape[long[1] + 1 :]
    if len(before) == 1 and after in ((), (1,), (3,)) and not (after == () and _is_colour(stack[0].shape, before[0])):
        return _unstacked(stack[-1]) if before[0] <= DEEPEST else None
    if len(before) == 2:  # a stack of pictures that have their channels first
        return _unstacked(stack[-1]) if before[1] in (1, 3) else None
    if len(shape) == 4:
        return None
    channels = np.moveaxis(stack, 0, 2) if before else np.atleast_3d(stack)
    if channels.shape[2] == 3 and after or _is_colour(channels.shape[:2], channels.shape[2]):
        return channels[..., -3:]
    return channels[..., -1] if channels.shape[2] <= DEEPEST else None


def _is_colour(size: tuple[int, ...], channels: int) -> bool:
    """Square frames have been through the usual wrappers, and are grey unless they make four colour frames."""
    return channels % 3 == 0 and (size[0] != size[1] or channels == 12)


def _as_bytes(picture: np.ndarray) -> np.ndarray:
    if picture.dtype == np.uint8:
        return picture
    if not (picture.min() >= 0 and picture.max() <= 255):
        raise DellError(
            "An observation's values must be from 0 to 1 or from 0 to 255. Leave out any normalising wrapper."
        )
    scaled = picture.dtype.kind == "f" and picture.max() <= 1
    return np.rint(picture.astype(np.float32) * (255 if scaled else 1)).astype(np.uint8)
