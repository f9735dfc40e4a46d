"""What `sprite-net` learns from: clean and spoiled frames of forked play, and the maps that it should draw for them.

The forks say which parts are the player. The sprites and their motion come from segmenting the exact screens.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dell_builtin.encoders.chooser_training import are_steered
from dell_builtin.encoders.sprites.calibration import NO_LEVELS, find_background
from dell_builtin.encoders.sprites.features import size_class
from dell_builtin.encoders.sprites.segmentation import (
    LEVEL,
    centres,
    find_parts,
    match,
    merge,
)
from dellcli.interfaces import ForkedPlay, draw_capture, to_frame

CELLS = 21  # to a side of a map
MAPS = SPRITE, PLAYER, THIN, BRIGHT, UP, DOWN, TO_LEFT, TO_RIGHT = range(8)
BRISK = 6  # pixels in a step, from which a motion counts in full
SCREENS = ("clean", "camera", "video", "camera")  # each gets an equal share of a recording's runs


class Examples(NamedTuple):
    frames: Tensor  # uint8 (N, 3, 84, 84): a frame, the one before it, and the background
    maps: Tensor  # uint8 (N, 8, CELLS, CELLS), where 255 is 1
    judged: Tensor  # bool (N,): whether the fork showed the player


def examples(plays: Iterator[ForkedPlay], seed: int) -> Examples:
    rng = np.random.default_rng(seed)
    rows = [row for play in plays for row in _of_play(play, rng)]
    return Examples(*(torch.from_numpy(np.array(column)) for column in zip(*rows, strict=True)))


def _of_play(play: ForkedPlay, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
    background = find_background(play.screens)
    for screen, runs in zip(SCREENS, np.array_split(np.arange(play.screens.shape[1]), len(SCREENS)), strict=True):
        capture = draw_capture(screen, int(rng.integers(2**31)))
        chosen = [(fork, run) for run in runs for fork, step in enumerate(play.forked) if not play.reset[step, run]]
        pairs = [play.screens[[play.forked[fork], play.forked[fork] - 1], run] for fork, run in chosen]
        frames = np.array([[to_frame(capture(each, rng) if capture else each) for each in pair] for pair in pairs])
        usual = np.median(frames[:, 0], 0).astype(np.uint8)
        for (fork, run), pair, seen in zip(chosen, pairs, frames, strict=True):
            steered = play.steered[fork, run]
            yield np.concatenate([seen, usual[None]]), _maps(pair, background, steered), bool(steered.any())


def _maps(pair: np.ndarray, background: np.ndarray, steered: np.ndarray) -> np.ndarray:
    now, before = (merge(find_parts(each, background, NO_LEVELS, True), 0, True, True) for each in pair)
    middles = centres(now)
    moves = np.zeros((len(now), 2))
    origins = match(now, before)
    moves[origins >= 0] = middles[origins >= 0] - centres(before)[origins[origins >= 0]]
    down, right = np.sign(moves.T) * np.sqrt(np.abs(moves.T) / BRISK).clip(max=1)
    values = np.zeros((len(MAPS), len(now)))
    values[SPRITE] = 1
    values[PLAYER] = are_steered(now, steered)
    values[THIN] = [size_class(now, n) == 0 for n in range(len(now))]
    values[BRIGHT] = now[:, LEVEL] / 255
    values[[UP, DOWN, TO_LEFT, TO_RIGHT]] = np.clip([-down, down, -right, right], 0, 1)
    # A sprite is shared between the four nearest cells, which keeps its exact place.
    places = middles / background.shape * CELLS - 0.5
    rows, columns = (1 - np.abs(places.T[..., None] - np.arange(CELLS))).clip(min=0)
    maps = (values[:, None] * rows.T) @ columns
    return np.rint(255 * maps.clip(max=1)).astype(np.uint8)


def vary(frames: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
    """Half are mirrored. Gives floats, with the maps from 0 to 1."""
    mirrored = torch.rand(len(frames), 1, 1, 1, device=frames.device) < 0.5
    swapped = [*MAPS[:TO_LEFT], TO_RIGHT, TO_LEFT]
    frames = torch.where(mirrored, frames.flip(-1), frames)
    maps = torch.where(mirrored, maps[:, swapped].flip(-1), maps)
    return frames.float(), maps / 255
