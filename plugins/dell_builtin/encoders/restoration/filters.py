"""Small filters for one picture, (H, W)."""

import numpy as np


def neighbours(picture: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's neighbour before it and after it. At the border that is the pixel itself."""
    places = np.arange(picture.shape[axis])
    return picture.take(places - 1, axis, mode="clip"), picture.take(places + 1, axis, mode="clip")


def slope(picture: np.ndarray, axis: int) -> np.ndarray:
    before, after = neighbours(picture, axis)
    return (after - before) / 2


def curvature(picture: np.ndarray, axis: int) -> np.ndarray:
    before, after = neighbours(picture, axis)
    return before + after - 2 * picture


def blurred(picture: np.ndarray, blur: float) -> np.ndarray:
    """`blur` is the share of a pixel's light that falls on each neighbour."""
    for axis in range(2):
        picture = picture + blur * curvature(picture, axis)
    return picture


def extremes(picture: np.ndarray, reach: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest level within `reach` pixels."""
    low = high = picture
    for axis in (0, 1) * reach:
        low = np.minimum.reduce([low, *neighbours(low, axis)])
        high = np.maximum.reduce([high, *neighbours(high, axis)])
    return low, high


def contrast(picture: np.ndarray, reach: int = 1) -> np.ndarray:
    low, high = extremes(picture, reach)
    return high - low
