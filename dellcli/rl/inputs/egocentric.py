"""A grid of features as seen from the player."""

import functools

import torch
from torch import Tensor
from torch.nn import functional as F

from dellcli.interfaces import Tensors
from dellcli.rl.actions import STICK
from dellcli.rl.inputs.locator import fit_locator, flow, locate
from dellcli.rl.inputs.views import ChangeView

# Offsets from the player, in 21sts of the screen: fine nearby and coarse far off.
ACROSS = (-14, -8, -4.5, -2.3, -1, 0, 1, 2.3, 4.5, 8, 14)
DOWN = (-16, -10, -6, -3, -1.3, 0, 1.3, 3, 6, 12)
PLACES = torch.arange(0.0, 21, 2)
OVERVIEW = 7
MIN_CELLS, MAX_CHANNELS = 8, 32


@functools.cache
def _layout(centres: tuple[float, ...], device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    column = torch.tensor(centres, device=device)[:, None]
    return column[:-1], column.diff(dim=0), torch.gradient(column, dim=0)[0].sqrt()


def bins(offsets: Tensor, centres: tuple[float, ...]) -> Tensor:
    """(N, cells) -> (N, bins, cells): each cell is shared between the two nearest centres."""
    starts, gaps, widths = _layout(centres, offsets.device)
    past = ((offsets[:, None] - starts) / gaps).clamp(0, 1)
    edge = torch.ones_like(past[:, :1])
    shares = -torch.cat([edge, past, 0 * edge], 1).diff(dim=1)
    return shares / widths


def sprites(fitted: Tensors, grid: Tensor) -> Tensor:
    """What departs from the background, and in a last channel how much."""
    contrast = ((grid.contiguous() - fitted["background"]) / fitted["contrast"]).tanh()
    return torch.cat([contrast, contrast.square().mean(-3, keepdim=True).sqrt()], -3)


class EgocentricView(ChangeView):
    """A grid of features, centred on the player.

    Dodging and aiming are the same wherever the player stands, so here they are learned once.

    Features that are not a fine grid of few channels give no place to centre on, and are read as `ChangeView` does.
    """

    def fit(self, features: Tensor, actions: Tensor) -> Tensors:
        if features.dim() != 5 or features.shape[2] > MAX_CHANNELS or min(features.shape[3:]) < MIN_CELLS:
            return {}
        grids = features.flatten(0, 1)
        background = grids[:: len(grids) // 256 + 1].median(0).values
        contrast = 4 * (grids - background).square().mean((0, 2, 3)).sqrt()[:, None, None]
        fitted = {"background": background, "contrast": contrast + 0.1 * contrast.mean() + 1e-3}
        return fitted | fit_locator(sprites(fitted, features), STICK[actions].to(features.device))

    def prepare(self, fitted: Tensors, features: Tensor) -> Tensor:
        return sprites(fitted, features) if "background" in fitted else features

    def inputs(self, fitted: Tensors, now: Tensor, before: Tensor) -> Tensor:
        if "background" not in fitted:
            return super().inputs(fitted, now, before)
        shades, motion = now[:, :-1], [flow(now, before, axis).tanh()[:, None] for axis in (2, 3)]
        maps = torch.cat([shades.relu(), (-shades).relu(), *motion, shades - before[:, :-1]], 1)
        shares, places = [], []
        for place, cells, centres in zip(locate(fitted, now), now.shape[2:], (DOWN, ACROSS), strict=True):
            shares.append(bins((torch.arange(cells, device=now.device) - place[:, None]) * (21 / cells), centres))
            places.append((2 - (PLACES.to(now.device) - place[:, None] * (21 / cells)).abs()).relu())
        columns = (maps.flatten(1, 2) @ shares[1].mT).unflatten(1, maps.shape[1:3])
        around = shares[0] @ columns.transpose(1, 2).flatten(2)
        return torch.cat([around.flatten(1), *places, 2 * F.adaptive_avg_pool2d(now, OVERVIEW).flatten(1)], 1)
