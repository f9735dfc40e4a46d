"""Finding the player with no labels: it is the thing that moves where the stick points."""

import torch
from torch import Tensor
from torch.nn import functional as F

from dellcli.interfaces import Tensors

STEPS = 120
BATCH = 128
RATES = {"kernel": 0.04, "rows": 0.25, "columns": 0.04}  # most players keep to a few rows


def logits(locator: Tensors, sprites: Tensor) -> Tensor:
    """(N, C, H, W) -> (N, H, W)."""
    return F.conv2d(sprites, locator["kernel"], padding=1)[:, 0] + locator["rows"][:, None] + locator["columns"]


def locate(locator: Tensors, sprites: Tensor) -> tuple[Tensor, Tensor]:
    """The player's row and column, (N,) each, between cells."""
    scores = logits(locator, sprites)
    _, height, width = scores.shape
    best = scores.flatten(1).argmax(1, keepdim=True)
    rows, columns = torch.arange(height, device=best.device), torch.arange(width, device=best.device)
    near = ((rows - best // width).abs() <= 1)[:, :, None] & ((columns - best % width).abs() <= 1)[:, None]
    weights = (scores / 2).masked_fill(~near, -torch.inf).flatten(1).softmax(1).view_as(scores)
    return weights.sum(2) @ rows.float(), weights.sum(1) @ columns.float()


def flow(now: Tensor, before: Tensor, axis: int) -> Tensor:
    """Reichardt's detector, (N, H, W): positive where something moved along the axis."""
    size = now.shape[axis] - 1
    forward = now.narrow(axis, 1, size) * before.narrow(axis, 0, size)
    backward = now.narrow(axis, 0, size) * before.narrow(axis, 1, size)
    moved = (forward - backward).sum(1, keepdim=True)
    edge = torch.zeros_like(moved.narrow(axis, 0, 1))
    return (torch.cat([moved, edge], axis) + torch.cat([edge, moved], axis))[:, 0]


@torch.enable_grad()
def fit_locator(sprites: Tensor, stick: Tensor) -> Tensors:
    """From (T, N, C, H, W) sprites and the (T, N, 2) stick directions that led to them."""
    now, before, stick = sprites[1:].flatten(0, 1), sprites[:-1].flatten(0, 1), stick[1:].flatten(0, 1)
    stick = (stick - stick.mean(0))[..., None, None]
    flows = [flow(now, before, axis) for axis in (3, 2)]
    size = flows[0].square().mean((1, 2)).median().sqrt() * 4 + 1e-6
    obedience = stick[:, 0] * (flows[0] / size).tanh() + stick[:, 1] * (flows[1] / size).tanh()
    _, channels, height, width = now.shape
    shapes = {"kernel": (1, channels, 3, 3), "rows": (height,), "columns": (width,)}
    locator = {name: now.new_zeros(shape, requires_grad=True) for name, shape in shapes.items()}
    optimiser = torch.optim.Adam([{"params": [locator[name]], "lr": lr} for name, lr in RATES.items()])
    for _ in range(min(STEPS, len(sprites))):
        rows = torch.randint(len(now), (BATCH,))
        attention = logits(locator, now[rows]).flatten(1).softmax(1)
        optimiser.zero_grad()
        (-(attention * obedience[rows].flatten(1)).sum(1).mean()).backward()
        optimiser.step()
    return {name: each.detach() for name, each in locator.items()}
