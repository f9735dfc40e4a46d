"""Quadrilaterals in a picture. OpenCV is imported only once one is needed, so that an export can do without it.

Places are x and y, measured from the outer corner of the first pixel. So a whole picture has the corners (0, 0) and
(width, height).
"""

import re
from typing import Any

import numpy as np

from dellcli.errors import DellError

UNIT = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)  # corners go clockwise, from the top left
TO_CENTRES = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])  # OpenCV measures from the first pixel's centre
RIM = 2  # pixels round a screen, into which a window's frame is blurred. They repeat those further in
FINEST = 3  # pixels of a picture to each of the screen's. With more, they are averaged first


def opencv() -> Any:
    try:
        import cv2
    except ModuleNotFoundError:
        raise DellError("Cutting the game out of a picture needs OpenCV: pip install opencv-python-headless.") from None
    cv2.setNumThreads(0)  # the pictures are small, and the cores belong to the emulator
    return cv2


def whole(shape: tuple[int, ...]) -> np.ndarray:
    """The corners of a picture of this shape."""
    return UNIT * (shape[1], shape[0])


def checked_corners(given: Any) -> np.ndarray:
    """From a user's numbers or text: the x and y of four corners, or the left, top, right and bottom of a box."""
    advice = "Give the x and y of four corners, clockwise from the top left, or LEFT,TOP,RIGHT,BOTTOM."
    try:
        numbers = np.array(re.findall(r"[^\s,;()\[\]]+", given) if isinstance(given, str) else given, float).ravel()
        corners = numbers[:2] + UNIT * (numbers[2:] - numbers[:2]) if len(numbers) == 4 else numbers.reshape(4, 2)
    except (TypeError, ValueError):
        raise DellError(f"{given!r} are no corners. {advice}") from None
    steps = np.roll(corners, -1, 0) - corners
    following = np.roll(steps, -1, 0)
    if not (np.isfinite(corners).all() and (steps[:, 0] * following[:, 1] > steps[:, 1] * following[:, 0]).all()):
        raise DellError(f"The corners {given!r} do not go clockwise round a screen. {advice}")
    return corners


def homography(corners: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(3, 3): from the places of a screen of this shape to those of a picture in which it has these corners."""
    return opencv().getPerspectiveTransform(whole(shape).astype(np.float32), corners.astype(np.float32))


def projected(places: np.ndarray, corners: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(N, 2) places of the screen, as places of the picture."""
    return opencv().perspectiveTransform(places[None].astype(float), homography(corners, shape))[0]


def sides(corners: np.ndarray) -> np.ndarray:
    """The mean width and height."""
    return np.linalg.norm(corners - np.roll(corners, -1, 0), axis=1).reshape(2, 2).mean(0)


def rectified(picture: np.ndarray, corners: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """What lies within the corners, upright and at this shape. What lies beyond the picture is black."""
    cv2 = opencv()
    shrinking = np.minimum(FINEST * np.array(shape[::-1]) / sides(corners), 1)
    if shrinking.min() < 1:
        picture = cv2.resize(picture, None, fx=shrinking[0], fy=shrinking[1], interpolation=cv2.INTER_AREA)
    screen = _warped(picture, homography(corners * shrinking, shape), shape, cv2.INTER_CUBIC)
    return cv2.copyMakeBorder(screen[RIM:-RIM, RIM:-RIM], RIM, RIM, RIM, RIM, cv2.BORDER_REPLICATE)


def sampled(picture: np.ndarray, corners: np.ndarray, shape: tuple[int, ...], down: float = 0) -> np.ndarray:
    """As `rectified`, without blending. Each pixel is read `down` from its centre, in the screen's rows."""
    shift = np.array([[1, 0, 0], [0, 1, down], [0, 0, 1]])
    return _warped(picture, homography(corners, shape) @ shift, shape, opencv().INTER_NEAREST)


def slanted(screen: np.ndarray, corners: np.ndarray, behind: np.ndarray) -> np.ndarray:
    """The picture `behind`, with the screen drawn between these corners."""
    cv2 = opencv()
    matrix = TO_CENTRES @ homography(corners, screen.shape) @ np.linalg.inv(TO_CENTRES)
    return cv2.warpPerspective(screen, matrix, behind.shape[::-1], behind.copy(), borderMode=cv2.BORDER_TRANSPARENT)


def _warped(picture: np.ndarray, matrix: np.ndarray, shape: tuple[int, ...], interpolation: int) -> np.ndarray:
    cv2 = opencv()
    between_centres = TO_CENTRES @ matrix @ np.linalg.inv(TO_CENTRES)
    return cv2.warpPerspective(picture, between_centres, shape[::-1], flags=interpolation | cv2.WARP_INVERSE_MAP)
