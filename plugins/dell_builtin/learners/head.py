"""One layer from standardised inputs to the 18 actions, and one to the value."""

import torch
from torch import Tensor, nn

from dell_builtin.learners.ppo import action_mask
from dellcli.interfaces import Tensors

# The stick's direction in each of ALE's 18 actions, and whether the button is down.
_DIRECTIONS = [(0, -1), (1, 0), (-1, 0), (0, 1), (1, -1), (-1, -1), (1, 1), (-1, 1)]
STICK = torch.tensor([(0, 0), (0, 0), *_DIRECTIONS, *_DIRECTIONS], dtype=torch.float)
BUTTON = torch.tensor([0, 1, *[0] * 8, *[1] * 8], dtype=torch.float)
# A logit is a sum of parts, so what is learned about "left" also serves "left and fire".
PARTS = torch.cat([STICK, STICK.abs() - 0.5, 2 * BUTTON[:, None] - 1], 1)


class Head(nn.Module):
    """`known` holds other policies' weights, (policies, 18, inputs), of which a learned blend is added."""

    def __init__(self, inputs: int, actions: tuple[int, ...], known: Tensor, blend: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(PARTS.shape[1], inputs))
        self.value = nn.Parameter(torch.zeros(inputs))
        self.bias = nn.Parameter(torch.zeros(18))
        self.part_bias = nn.Parameter(torch.zeros(PARTS.shape[1]))
        self.value_bias = nn.Parameter(torch.zeros(()))
        self.blend = nn.Parameter(blend)
        self.known, self.parts, self.mask = (nn.Buffer(each) for each in (known, PARTS, action_mask(actions)))

    def _weight(self) -> Tensor:
        return self.weight + torch.tensordot(self.blend, self.known, 1) if len(self.blend) else self.weight

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        outputs = inputs @ torch.cat([self._weight(), self.value[None]]).T
        logits = (outputs[:, :-1] + self.part_bias) @ self.parts.T + self.bias + self.mask
        return logits, outputs[:, -1] + self.value_bias

    @torch.no_grad()
    def stored(self) -> Tensors:
        return {"weight": self._weight(), "bias": self.bias + self.parts @ self.part_bias, "mask": self.mask}
