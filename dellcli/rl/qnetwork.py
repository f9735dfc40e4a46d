"""The network of action values."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dellcli.interfaces import Tensors
from dellcli.rl.actions import PARTS
from dellcli.rl.coding import Codes
from dellcli.rl.sparse import CentredProduct, SparseCodes, product

NORM = 8.0  # of an average input, once it is centred
OUTPUT_SCALE = 0.2
HEADS = 4


class QNetwork(nn.Module):
    """Two layers with LayerNorm, the second residual, under an ensemble of duelling heads.

    An action's advantage is a sum over the stick's axes, the button and the action itself, so what is learned about
    "left" also serves "left and fire". `mask` is that of `action_mask`. Each head reads its own half of the units.
    """

    centre: Tensor | None
    parts: Tensor
    halves: Tensor
    mask: Tensor

    def __init__(self, inputs: int, hidden: int, mask: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(inputs, hidden).uniform_(-1, 1) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(hidden))
        self.norm = nn.LayerNorm(hidden)
        self.second = nn.Sequential(nn.Linear(hidden, hidden), nn.LayerNorm(hidden), nn.ReLU())
        parts = torch.cat([PARTS, 0.5 * torch.eye(18)], 1)
        parts = torch.cat([parts - parts[mask == 0].mean(0), torch.ones(18, 1)], 1)
        self.head = nn.Linear(hidden, HEADS * parts.shape[1])
        halves = 2.0 * (torch.arange(hidden) >> torch.arange(HEADS)[:, None] & 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.gain = 1.0
        buffers = {"parts": OUTPUT_SCALE * parts.T, "halves": halves.repeat_interleave(parts.shape[1], 0)}
        for name, buffer in (buffers | {"centre": None, "mask": mask}).items():
            self.register_buffer(name, buffer, persistent=False)

    def standardise(self, codes: Tensor) -> None:
        """Before training: centre and scale the inputs as a sample of them, int8 (N, inputs), suggests."""
        self.centre = codes.float().mean(0)
        self.gain = NORM / max(float((codes - self.centre).norm(dim=1).mean()), NORM)

    def standard(self) -> Tensors:
        """All that suits this network to its game, apart from the weights."""
        assert self.centre is not None
        return {"centre": self.centre, "gain": torch.tensor(self.gain), "mask": self.mask}

    @classmethod
    def of(cls, weights: Tensors, standard: Tensors) -> "QNetwork":
        """A network on these very tensors, so that its gradients reach them, for the game of `standard`."""
        network = cls(len(weights["weight"]), len(weights["bias"]), standard["mask"].float())
        network.requires_grad_(weights["weight"].requires_grad).load_state_dict(weights, assign=True)
        network.centre, network.gain = standard["centre"].float(), float(standard["gain"])
        return network

    def forward(self, codes: Codes) -> Tensor:
        """(N, HEADS, 18). An action that the game does not use is far below the rest."""
        if not isinstance(codes, SparseCodes):
            first = (codes if self.centre is None else codes - self.centre) @ self.weight
        elif self.centre is None:
            first = product(codes, self.weight.detach())
        else:
            first = CentredProduct.apply(codes, self.centre, self.weight)
        hidden = self.norm(first * self.gain + self.bias).relu()
        outputs = F.linear(hidden + self.second(hidden), self.head.weight * self.halves, self.head.bias)
        return outputs.unflatten(1, (HEADS, -1)) @ self.parts + self.mask

    @torch.no_grad()
    def stored(self) -> Tensors:
        """The first layer is nearly all of the size, so it is kept as int8, with its centring folded in."""
        step = (self.weight.abs().amax(0) / 127 * self.gain).log2().half()  # a logarithm keeps float16's precision
        weight = (self.weight * self.gain / step.float().exp2()).round().clamp(-127, 127)
        bias = self.bias if self.centre is None else self.bias - self.centre @ (weight * step.float().exp2())
        return dict(self.state_dict()) | {
            "weight": weight.to(torch.int8),
            "step": step,
            "bias": bias,
            "mask": self.mask,
        }

    @torch.no_grad()
    def load(self, policy: Tensors) -> None:
        weight = policy["weight"] * policy["step"].float().exp2()
        bias = policy["bias"] if self.centre is None else policy["bias"] + self.centre @ weight
        self.load_state_dict(
            {name: policy[name] for name in self.state_dict()} | {"weight": weight / self.gain, "bias": bias}
        )
