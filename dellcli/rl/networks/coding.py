"""A network's inputs as *codes* of one byte each, which is how a replay keeps them and how the network reads them."""

import torch
from torch import Tensor
from torch.nn import functional as F

from dellcli.interfaces import Tensors
from dellcli.rl.networks.sparse import SparseCodes
from dellcli.rl.player.mlp import LEVELS

SPARSE = 0.25  # the largest share of inputs that may be in use for the sparse kernels to win

Codes = Tensor | SparseCodes


def fit_coding(inputs: Tensor, actions: Tensor) -> Tensors:
    """Dense inputs are centred here. Sparse ones keep their zeros, and the network centres them."""
    sparse = inputs.count_nonzero() < SPARSE * inputs.numel()
    joined = _joined(inputs, actions)
    deviation = joined.std(0)
    coding = {"scale": deviation + 2 * deviation.mean() + 1e-3}  # what hardly varies is not blown up into noise
    if not sparse:
        coding["mean"] = joined.mean(0)
    return {name: each.half().float() for name, each in coding.items()}


def encode(fitted: Tensors, inputs: Tensor, actions: Tensor) -> Tensor:
    """float (N, inputs) and the (N,) actions that led to them -> int8 (N, codes)."""
    joined = _joined(inputs, actions)
    if "mean" in fitted:
        joined -= fitted["mean"]
    return joined.mul_(LEVELS / fitted["scale"]).round_().clamp_(-127, 127).to(torch.int8)


def unpack(fitted: Tensors, codes: Tensor) -> Codes:
    """int8 (N, codes) -> the form in which they are quickest to multiply."""
    return codes.float() if "mean" in fitted else SparseCodes.of(codes)


def _joined(inputs: Tensor, actions: Tensor) -> Tensor:
    """The last action is an input, since sticky actions repeat it and some games want the button let go."""
    width = inputs.shape[1]
    return F.pad(inputs.cpu(), (0, 18 + -(width + 18) % 8)).scatter_(1, width + actions[:, None], 1.0)
