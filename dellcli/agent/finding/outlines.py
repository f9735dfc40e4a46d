"""The quadrilaterals in a picture that may hold the game, such as a window or the face of a television."""

import numpy as np

from dellcli.envs.geometry import opencv, sides, whole

SMALLEST = 0.08  # of the picture's area
EDGE_LIMITS = (40, 100)  # Canny's
STRAIGHT = 0.02  # of the way round a contour: how far it may stray from its four sides
NEAR_SIDE = 2.5  # pixels, within which a contour's point is on a side
DRAWN = 0.7  # the share of each side that must be an edge
SAME = 4.0  # pixels, within which two outlines are one
SLANT = 0.01  # of a side's length. A game draws its own rectangles upright
# A new game is cut out of an upright outline only if that takes less of the picture. A larger one may be its own maze.
MOST_OF_THE_PICTURE = 0.4
INSIDE_FRAME = 0.7  # the least share of a window's area that is inside its frame
MOVED, SHAKE = 36, 2  # a pixel has moved if it is this many levels from all those that were within this many pixels
HOLDS = 0.98  # the share of the moving pixels that must lie within a new game's outline
ASPECTS = (0.7, 1.6)  # between which a game may fill a picture. Beyond them it has bars
BLACK = 24


def outlines(picture: np.ndarray) -> list[np.ndarray]:
    """The corners of each, largest first, from a grey picture."""
    cv2 = opencv()
    edges = cv2.Canny(cv2.GaussianBlur(picture, (0, 0), 1), *EDGE_LIMITS)
    closed = cv2.morphologyEx(edges, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    contours, _ = cv2.findContours(closed, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    large = [each for each in contours if np.prod(cv2.boundingRect(each)[2:]) >= SMALLEST * picture.size]
    found: list[np.ndarray] = []
    for corners in sorted((each for each in map(_corners, large) if each is not None), key=_area, reverse=True):
        if not any(np.abs(corners - other).max() < SAME for other in found):
            found.append(corners)
    return found


def round_the_motion(picture: np.ndarray, earlier: np.ndarray) -> np.ndarray | None:
    """The corners of a game that has no stored background, from two grey pictures. None if nothing has moved."""
    cv2 = opencv()
    shaken = np.ones((2 * SHAKE + 1, 2 * SHAKE + 1), np.uint8)
    levels = picture.astype(np.int16)
    moved = (levels - MOVED > cv2.dilate(earlier, shaken)) | (levels + MOVED < cv2.erode(earlier, shaken))
    if not moved.any():
        return None
    holding = [corners for corners in outlines(picture) if _share_within(moved, corners) >= HOLDS]
    if not holding or not (is_slanted(holding[0]) or _area(holding[0]) < MOST_OF_THE_PICTURE * picture.size):
        return _between_bars((picture > BLACK) | moved)
    return [corners for corners in holding if _area(corners) >= INSIDE_FRAME * _area(holding[0])][-1]


def is_slanted(corners: np.ndarray) -> bool:
    steps = np.abs(corners - np.roll(corners, -1, 0))
    return bool((steps.min(1) > SLANT * steps.max(1)).any())


def _corners(contour: np.ndarray) -> np.ndarray | None:
    """Where the lines along its four sides meet, if it has four."""
    cv2 = opencv()
    hull = cv2.convexHull(contour)
    rough = cv2.approxPolyDP(hull, STRAIGHT * cv2.arcLength(hull, True), True)[:, 0] + 0.5
    if len(rough) != 4:
        return None
    offsets = rough - rough.mean(0)
    rough = rough[np.argsort(np.arctan2(offsets[:, 1], offsets[:, 0]))]
    points = np.unique(contour[:, 0], axis=0) + 0.5
    lines = [_line_along(points, start, end) for start, end in zip(rough, np.roll(rough, -1, 0), strict=True)]
    if any(line is None for line in lines):
        return None
    meetings = np.cross(np.roll(np.array(lines), 1, 0), np.array(lines))
    return meetings[:, :2] / meetings[:, 2:]


def _line_along(points: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray | None:
    """In homogeneous coordinates. None if too little of the side is drawn."""
    cv2 = opencv()
    length = np.linalg.norm(end - start)
    across, down = (end - start) / length
    near = points[np.abs((points - start) @ (-down, across)) <= NEAR_SIDE]
    if len(near) < DRAWN * length:
        return None
    across, down, x, y = cv2.fitLine(near.astype(np.float32), cv2.DIST_HUBER, 0, 0.01, 0.01)[:, 0]
    return np.cross((x, y, 1), (x + across, y + down, 1))


def _area(corners: np.ndarray) -> float:
    return float(sides(corners).prod())


def _share_within(moved: np.ndarray, corners: np.ndarray) -> float:
    inside = opencv().fillConvexPoly(np.zeros(moved.shape, np.uint8), np.rint(corners).astype(np.int32), 1)
    return float(inside[moved].mean())


def _between_bars(lit: np.ndarray) -> np.ndarray:
    """Bars come in equal pairs. No more is cut than leaves an aspect that a game could have."""
    height, width = lit.shape
    corners = whole(lit.shape)
    if ASPECTS[0] <= width / height <= ASPECTS[1]:
        return corners
    axis = int(width < height)
    shown = np.asarray(lit.any(axis))
    bar = min(shown.argmax(), shown[::-1].argmax(), abs(width - height) // 2)
    corners[:, axis] = corners[:, axis].clip(bar, len(shown) - bar)
    return corners
