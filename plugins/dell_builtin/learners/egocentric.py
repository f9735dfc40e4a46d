"""The one-layer policy, given the screen as seen from the player."""

import torch
from torch import Tensor

from dell_builtin.learners.head import STICK
from dell_builtin.learners.linear import LinearPpo
from dell_builtin.learners.locator import fit_locator, locate
from dellcli.interfaces import Tensors

# Offsets from the player, in cells: fine nearby and coarse far off.
ACROSS = torch.tensor([-14, -8, -4.5, -2.3, -1, 0, 1, 2.3, 4.5, 8, 14])
DOWN = torch.tensor([-17, -12, -8, -4.5, -2, 0, 2.5, 7, 14])
FEAT = "ecdp"


def bins(offsets: Tensor, centres: Tensor) -> Tensor:
    """(N, cells) -> (N, bins, cells): each cell is shared between the two nearest centres."""
    centres = centres.to(offsets.device)
    past = ((offsets[:, None] - centres[:-1, None]) / centres.diff()[:, None]).clamp(0, 1)
    edge = torch.ones_like(past[:, :1])
    shares = -torch.cat([edge, past, 0 * edge], 1).diff(dim=1)
    return shares / torch.gradient(centres)[0][:, None] ** POW


POW = 0.5


def sprites(fitted: Tensors, grid: Tensor) -> Tensor:
    """What departs from the background, and in a last channel how much."""
    contrast = ((grid - fitted["background"]) / fitted["contrast"]).tanh()
    return torch.cat([contrast, contrast.square().mean(-3, keepdim=True).sqrt()], -3)


class EgocentricPpo(LinearPpo):
    def fit_view(self, encoded: Tensor, actions: Tensor) -> Tensors:
        grids = encoded.flatten(0, 1)
        background = grids[:: max(len(grids) // 256, 1)].median(0).values
        contrast = 4 * (grids - background).square().mean((0, 2, 3)).sqrt()[:, None, None]
        fitted = {"background": background, "contrast": contrast + 0.1 * contrast.mean() + 1e-3}
        return fitted | fit_locator(sprites(fitted, encoded), STICK[actions].to(encoded.device))

    def view(self, fitted: Tensors, now: Tensor, before: Tensor) -> Tensor:
        seen, earlier = sprites(fitted, now), sprites(fitted, before)
        row, column = locate(fitted, seen)
        height, width = now.shape[2:]
        rows, columns = torch.arange(height, device=now.device), torch.arange(width, device=now.device)
        down, across = bins(rows - row[:, None], DOWN), bins(columns - column[:, None], ACROSS)
        from dell_builtin.learners.locator import flow

        m = {
            "e": lambda: 2 * seen[:, -1:],
            "c": lambda: seen[:, :-1],
            "d": lambda: 2 * (seen - earlier)[:, -1:],
            "D": lambda: (seen - earlier)[:, :-1],
            "m": lambda: 2 * (seen - earlier)[:, :-1].square().mean(1, keepdim=True).sqrt(),
            "r": lambda: torch.cat([seen[:, :-1].relu(), (-seen[:, :-1]).relu()], 1),
            "f": lambda: torch.stack([flow(seen, earlier, a).tanh() for a in (2, 3)], 1),
        }
        maps = torch.cat([m[k]() for k in FEAT if k in m], 1)
        out = [(down[:, None] @ maps @ across[:, None].mT).flatten(1)]
        if "p" in FEAT:
            out += [
                (1 - (columns[::2] - column[:, None]).abs() / 2).relu() * 2,
                (1 - (rows[::2] - row[:, None]).abs() / 2).relu() * 2,
            ]
        if "a" in FEAT:
            out += [torch.nn.functional.avg_pool2d(seen, 3).flatten(1) * 2]
        return torch.cat(out, 1)
