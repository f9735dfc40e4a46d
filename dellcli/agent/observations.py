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
    """Frames are stacked along the first axis or the last, and their colours may lie along the same one."""
    match stack.shape:
        case (height, width):
            is_ram = width == RAM != height
            return stack if min(height, width) >= SMALLEST and not is_ram else None
        case (depth, 84, 84) if depth:
            return stack[-1]
        case (height, width, depth) if min(height, width) >= SMALLEST and 0 < depth <= DEEPEST:
            return stack[..., -3:] if depth % 3 == 0 else stack[..., -1]
        case (depth, height, width) if min(height, width) >= SMALLEST and 0 < depth <= DEEPEST:
            return _unstacked(np.moveaxis(stack, 0, 2))
        case (depth, _, _, 1 | 3) | (depth, 1 | 3, _, _) if 0 < depth <= DEEPEST:
            return _unstacked(stack[-1])
    return None


def _as_bytes(picture: np.ndarray) -> np.ndarray:
    if picture.dtype == np.uint8:
        return picture
    if not (picture.min() >= 0 and picture.max() <= 255):
        raise DellError(
            "An observation's values must be from 0 to 1 or from 0 to 255. Leave out any normalising wrapper."
        )
    scaled = picture.dtype.kind == "f" and picture.max() <= 1
    return np.rint(picture.astype(np.float32) * (255 if scaled else 1)).astype(np.uint8)
