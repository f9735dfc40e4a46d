"""Pretraining the chooser of `sprites`, on forked play."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dell_builtin.encoders.sprites.calibration import find_background, parts_of
from dell_builtin.encoders.sprites.chooser import SUREST, Chooser
from dell_builtin.encoders.sprites.evidence import evidence
from dell_builtin.encoders.sprites.segmentation import AREA
from dell_builtin.encoders.sprites.sightings import follow
from dellcli.interfaces import ForkedPlay
from dellcli.rl import DIRECTION_OF, DIRECTIONS

SHORT = 4  # runs. Each such share of a recording also stands alone, as the warm-up of a short lesson would
STEERED = 0.15  # the share of a part's pixels that the stick must change, for it to be of the player
FEWEST = 20  # examples, for a game to count
UNITS = 24
STEPS = 800
LR = 0.01
WEIGHT_DECAY = 0.05
JITTER = 0.1  # added to the evidence, since a few dozen games would otherwise be learned by heart
ALONE = 0.3  # the weight of judging each sighting by itself, beside that of choosing within its frame


class Example(NamedTuple):
    """The sightings of one frame that was forked."""

    evidence: np.ndarray  # float32 (sightings, measures)
    is_player: np.ndarray  # bool. Several parts may be, or none


def examples(play: ForkedPlay) -> list[Example]:
    background = find_background(play.screens)
    parts = parts_of(play.screens, background)
    stick = DIRECTIONS[DIRECTION_OF[play.actions]][..., ::-1]
    found = []
    for runs in [slice(None), *(slice(first, first + SHORT) for first in range(0, len(parts), SHORT))]:
        seen = follow(parts[runs], stick[:, runs])
        if len(seen.boxes):
            measures = evidence(seen, background.shape)
            steered = play.steered[:, runs]
            for fork, run in np.argwhere(steered.any((2, 3))):
                rows = slice(*np.searchsorted(seen.frame, run * len(stick) + play.forked[fork] + np.arange(2)))
                if len(boxes := seen.boxes[rows]):
                    found.append(Example(measures[rows].copy(), are_steered(boxes, steered[fork, run])))
    return found


def are_steered(boxes: np.ndarray, steered: np.ndarray) -> np.ndarray:
    """bool, for each box. The pixels next to it count too."""
    counts = [
        steered[max(top - 1, 0) : low + 1, max(left - 1, 0) : right + 1].sum() for top, low, left, right, *_ in boxes
    ]
    return np.array(counts) >= STEERED * boxes[:, AREA]


@torch.enable_grad()
def train_chooser(games: Sequence[list[Example]], seed: int, steps: int = STEPS) -> Chooser:
    """Every game weighs the same."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    games = [game for game in games if len(game) >= FEWEST]
    network = nn.Sequential(nn.Linear(games[0][0].evidence.shape[1], UNITS), nn.ReLU(), nn.Linear(UNITS, 1))
    optimiser = torch.optim.AdamW(network.parameters(), LR, weight_decay=WEIGHT_DECAY)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = LR * (1 - step / steps)
        optimiser.zero_grad()
        _loss(network, [game[n] for game in games for n in rng.integers(len(game), size=2)]).backward()
        optimiser.step()
    return Chooser(*(each.detach().numpy() for each in network.parameters()))


def _loss(network: nn.Module, batch: list[Example]) -> Tensor:
    """Each frame is a choice among its sightings and "none", in which any part of the player is right."""
    measures, is_player = (torch.from_numpy(np.concatenate(each)) for each in zip(*batch, strict=True))
    frame = torch.repeat_interleave(torch.tensor([len(each.is_player) for each in batch]))
    log_odds = network(measures + JITTER * torch.randn_like(measures))[:, 0]
    odds = log_odds.clamp(-SUREST, SUREST).exp()
    total = torch.ones(len(batch)).index_add(0, frame, odds)
    right = torch.zeros(len(batch)).index_add(0, frame, odds * is_player)
    choosing = (total / torch.where(right > 0, right, 1)).log().mean()
    return choosing + ALONE * F.binary_cross_entropy_with_logits(log_odds, is_player.float())
