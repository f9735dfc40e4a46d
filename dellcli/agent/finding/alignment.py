"""Aligning a picture to a stored background. It goes by edges alone, so the picture may have any colours."""

from collections.abc import Generator

import numpy as np

from dellcli.envs.geometry import UNIT, opencv, projected, rectified, sides
from dellcli.envs.screen import EDGE
from dellcli.rl.player.kernels import kernel

ROUGH = (256, 192)  # the shape at which an outline is searched
SHARES = (0.45, 1.25)  # of an outline's side, that the screen's may take
OVERHANG = 0.15  # the share of the screen that may be cropped away on each side
FILLING = 0.1  # how much a screen that takes the whole outline is favoured, where the edges leave that open
PLAIN_EDGE = 40  # grey levels. A stronger edge counts no more
MOST_EDGES = 1200  # in each direction, that a fit is refined on
BLUR = 0.4  # in the screen's pixels
NUDGES = (1.0, 0.5, 0.25, 0.1, 0.04)  # likewise
MOST_NUDGES = 6  # of each size, in each way
STIFFNESS = 4e-4  # the share of the contrast that a move of one pixel must gain, so that what no edge shows stays put
SNAP = 1.2  # pixels, within which a side of the screen is that of the outline

# The ways in which corners move: each side by itself, and then two sides together.
LEFT, RIGHT, TOP, BOTTOM = (np.outer(UNIT[:, axis] == end, np.eye(2)[axis]) for axis in (0, 1) for end in (0, 1))
UPRIGHT_MOVES = [LEFT, RIGHT, TOP, BOTTOM, LEFT + RIGHT, TOP + BOTTOM, LEFT - RIGHT, TOP - BOTTOM]
SLANTING_MOVES = list(np.eye(8).reshape(8, 4, 2))


def edges_in_place(screen: np.ndarray, background: np.ndarray) -> float:
    """The share of the background's edges that a grey screen has, beyond chance, in the direction with the fewer.

    An edge need be only half as strong as blur would leave it, and fine stripes that blur would wipe out do not count.
    """
    blurred = _blurred(_blurred(background.astype(np.float32)).T).T
    shares = []
    for axis in range(2):
        ours, faint, theirs = (_contrasts(each, axis) for each in (background, blurred, screen))
        is_edge = np.minimum(ours, faint) > EDGE / 2
        if is_edge.sum() >= min(background.shape) / 8:
            found = theirs > np.clip(faint / 2, EDGE / 2, PLAIN_EDGE / 2)
            chance = (theirs > EDGE).mean()
            shares.append((found[is_edge].mean() - chance) / max(1 - chance, 0.1))
    return float(min(shares, default=0))


def rough_corners(picture: np.ndarray, outline: np.ndarray, background: np.ndarray) -> tuple[float, np.ndarray]:
    """The upright part of the outline in which the background lies best: how alike they are, and its corners.

    Given the columns, every stretch of rows can be tried at once, and the other way round. So the two take turns.
    """
    ours = _edge_maps(background)
    theirs = _edge_maps(rectified(picture, outline, ROUGH))
    by_profile = _best_stretch(ours[..., 1].mean(0)[:, None], theirs[..., 1].mean(0)[:, None])
    found = []
    for columns in {(0.0, 1.0), by_profile[1:]}:
        for _ in range(2):
            rows = _stretch_along(ours, theirs, columns)[1:]
            likeness, *ends = _stretch_along(ours.swapaxes(0, 1), theirs.swapaxes(0, 1), rows)
            columns = ends[0], ends[1]
        found.append((likeness, columns, rows))
    likeness, (left, right), (top, bottom) = max(found)
    return likeness, projected(UNIT * (right - left, bottom - top) + (left, top), outline, (1, 1))


def refined(
    picture: np.ndarray, corners: np.ndarray, background: np.ndarray, may_slant: bool
) -> Generator[None, None, np.ndarray]:
    """The corners, nudged until the picture has the most contrast across the background's edges. It pauses often."""
    cv2 = opencv()
    pixel = sides(corners) / background.shape[::-1]
    blurred = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), BLUR * pixel[0], sigmaY=BLUR * pixel[1])
    places, weights = _either_side_of_edges(background)
    if not len(weights):
        return corners

    def merit(offsets: np.ndarray) -> float:
        centres = projected(places, corners + offsets * pixel, background.shape).astype(np.float32) - 0.5
        one, other = cv2.remap(blurred, centres.reshape(2, -1, 2), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return float(weights @ np.sqrt(np.abs(one - other))) * (1 - STIFFNESS * np.abs(offsets).sum())

    offsets = np.zeros((4, 2))
    best = merit(offsets)
    for nudge in NUDGES:
        for move in UPRIGHT_MOVES + SLANTING_MOVES * may_slant:
            for step in (nudge * move, -nudge * move):
                for _ in range(MOST_NUDGES):
                    if (tried := merit(offsets + step)) <= best:
                        break
                    best = tried
                    offsets += step
        yield
    return corners + offsets * pixel


def snapped(corners: np.ndarray, outline: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Most emulators fill their window from side to side, which tells the width better than a few edges do."""
    reach = SNAP * sides(corners)[0] / background.shape[1]
    if np.abs(corners - outline)[:, 0].max() > reach:
        return corners
    return np.column_stack([outline[:, 0], corners[:, 1]])


def _blurred(picture: np.ndarray) -> np.ndarray:
    """Downwards. This needs no OpenCV, so neither does a picture that is in its place."""
    padded = np.pad(picture, ((1, 1), (0, 0)), "edge")
    return (padded[:-2] + 2 * picture + padded[2:]) / 4


def _contrasts(picture: np.ndarray, axis: int) -> np.ndarray:
    return np.abs(np.diff(picture.astype(np.float32), axis=axis))


def _edge_maps(screen: np.ndarray) -> np.ndarray:
    """float32 (H, W, 2): how plain a change there is downwards and across, a little blurred."""
    changes = np.dstack([np.gradient(screen.astype(np.float32), axis=axis) for axis in range(2)])
    return opencv().GaussianBlur(np.clip((2 * np.abs(changes) - EDGE) / PLAIN_EDGE, 0, 1), (0, 0), 0.8)


def _stretch_along(ours: np.ndarray, theirs: np.ndarray, across: tuple[float, float]) -> tuple[float, float, float]:
    """`_best_stretch` of two edge maps' lines, which are compared over the stretch `across`."""
    shares = across[0] + (np.arange(ours.shape[1]) + 0.5) / ours.shape[1] * (across[1] - across[0])
    lines = theirs.take((shares * theirs.shape[1]).astype(int), 1, mode="clip")
    return _best_stretch(ours.reshape(len(ours), -1), lines.reshape(len(lines), -1))


def _best_stretch(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float, float]:
    """The cosine, the start and the end of the stretch of their lines that is most like all of ours."""
    products = opencv().gemm(ours, theirs, 1 / max(float(np.linalg.norm(ours)), 1e-6), None, 0, flags=opencv().GEMM_2_T)
    return _search(products, np.einsum("lk,lk->l", theirs, theirs))


@kernel
def _search(products: np.ndarray, energies: np.ndarray) -> tuple[float, float, float]:
    ours, theirs = products.shape
    floor = 0.25 * energies.sum() + 1e-3  # or an empty stretch would be like anything
    best = 0.0, 0.0, 1.0
    for length in range(int(SHARES[0] * theirs), int(SHARES[1] * theirs)):
        overhang = int(OVERHANG * length)
        starts = np.arange(-overhang, theirs - length + overhang + 1)
        product = np.zeros(len(starts), np.float32)
        energy = np.zeros(len(starts), np.float32)
        for line in range(ours):
            first = int((line + 0.5) * length / ours) - overhang
            skipped = max(-first, 0)  # the starts from which this line would be cropped away
            _add(product[skipped:], products[line, first + skipped :])
            _add(energy[skipped:], energies[first + skipped :])
        for n, start in enumerate(starts):
            gaps = (abs(start) + abs(start + length - theirs)) / theirs
            cosine = product[n] / np.sqrt(energy[n] + floor) * (1 - FILLING * gaps)
            if cosine > best[0]:
                best = cosine, start / theirs, (start + length) / theirs
    return best


@kernel
def _add(sums: np.ndarray, terms: np.ndarray) -> None:
    """As far as both reach."""
    for n in range(min(len(sums), len(terms))):
        sums[n] += terms[n]


def _either_side_of_edges(background: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres of the pixels before some edges and then of those after them, (2 * edges, 2), and each edge's weight.

    A long line says no more about where it lies than a short one does, so each of its edges counts for less.
    """
    before, after, weights = [], [], []
    for axis, step in enumerate(((0, 1), (1, 0))):
        is_edge = _contrasts(background, axis) > EDGE
        rows, columns = (each[:: is_edge.sum() // MOST_EDGES + 1] for each in np.nonzero(is_edge))
        before.append(np.column_stack([columns, rows]) + 0.5)
        after.append(before[-1] + step)
        weight = is_edge.sum(1 - axis)[(rows, columns)[axis]] ** -0.5
        weights.append(weight / max(weight.sum(), 1e-6))
    return np.concatenate(before + after), np.concatenate(weights)
