"""One layer from standardised inputs to the 18 actions, and one to the value."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from dellcli.interfaces import Tensors
from dellcli.rl.actions import FACTORS, action_mask

BIAS_RATE, BLEND_RATE = 5, 3  # times the weights' learning rate


class LinearHead(nn.Module):
    """The one-layer network of `PpoLearner`.

    Its weights are its own plus a learned blend of the `known` policies', which starts at nothing.
    """

    known: Tensor
    factors: Tensor
    mask: Tensor

    def __init__(self, inputs: int, actions: tuple[int, ...], known: Sequence[Tensors] = ()) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(FACTORS.shape[1], inputs))
        self.value = nn.Parameter(torch.zeros(1, inputs))
        self.bias = nn.Parameter(torch.zeros(18))
        self.factor_bias = nn.Parameter(torch.zeros(FACTORS.shape[1] + 1))  # the last is the value's
        self.blend = nn.Parameter(torch.zeros(len(known)))
        weights = [policy["weight"].float() for policy in known]
        self.register_buffer("known", torch.stack(weights) if known else torch.zeros(0))
        self.register_buffer("factors", FACTORS)
        self.register_buffer("mask", action_mask(actions))

    @torch.no_grad()
    def start_from(self, policy: Tensors) -> None:
        self.weight.copy_(policy["weight"])
        self.bias.copy_(policy["bias"])

    def optimiser(self, lr: float) -> torch.optim.Optimizer:
        groups = ([self.weight, self.value], 1), ([self.bias, self.factor_bias], BIAS_RATE), ([self.blend], BLEND_RATE)
        return torch.optim.Adam([{"params": params, "lr": rate * lr} for params, rate in groups], fused=True)

    def _weight(self) -> Tensor:
        return self.weight + torch.tensordot(self.blend, self.known, 1) if len(self.blend) else self.weight

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        outputs = inputs @ torch.cat([self._weight(), self.value]).T + self.factor_bias
        return outputs[:, :-1] @ self.factors.T + self.bias + self.mask, outputs[:, -1]

    @torch.no_grad()
    def stored(self) -> Tensors:
        return {"weight": self._weight(), "bias": self.bias + self.factors @ self.factor_bias[:-1], "mask": self.mask}
