"""The network `mlp`."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dellcli.interfaces import Tensors
from dellcli.rl.networks.network import Network
from dellcli.rl.networks.units import HiddenLayer
from dellcli.rl.player.mlp import HEADS, MlpPass, head_halves, output_factors


class QNetwork(Network):
    """The network `mlp`.

    Two layers with LayerNorm, the second residual, under an ensemble of duelling heads.

    An action's advantage is a sum over the stick's axes, the button and the action itself, so what is learned about
    "left" also serves "left and fire". Each head reads its own half of the units.
    """

    version = MlpPass.version
    sparse_layers = ("weight",)
    fast_pass = MlpPass

    def build(self) -> None:
        self.weight = nn.Parameter(torch.empty(self.state_inputs, self.hidden).uniform_(-1, 1) / self.state_inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(self.hidden))
        self.norm = nn.LayerNorm(self.hidden)
        self.activation = nn.ReLU()
        self.second = nn.Sequential(nn.Linear(self.hidden, self.hidden), nn.LayerNorm(self.hidden), nn.ReLU())
        self.halves = torch.from_numpy(head_halves(self.hidden, len(self.factors)))
        self.head = nn.Linear(self.hidden, HEADS * len(self.factors))
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def suit_actions(self) -> None:
        self.factors = torch.from_numpy(output_factors(self.mask.numpy()))

    def hidden_layers(self) -> list[HiddenLayer]:
        """The heads read the sum of the two layers, so their weights belong to no one unit."""
        first = [self.weight.T, self.bias, *self.norm.parameters()]
        return [
            HiddenLayer(self.activation, first, [self.second.get_parameter("0.weight")]),
            HiddenLayer(self.second[2], list(self.second.parameters()), []),
        ]

    def features(self, codes: Any) -> Tensor:
        """(N, hidden): what the heads read."""
        first = self.activation(self.norm(self.project(codes, self.weight) + self.bias))
        return first + self.second(first)

    def heads(self, features: Tensor) -> Tensor:
        outputs = F.linear(features, self.head.weight * self.halves, self.head.bias)
        return outputs.unflatten(1, (HEADS, -1)) @ self.factors

    def action_values(self, codes: Any) -> Tensor:
        return self.heads(self.features(codes))

    @torch.no_grad()
    def stored(self) -> Tensors:
        """The first layer is nearly all of the size, so it is kept as int8, with its centring folded in.

        Only a later lesson reads the `centre` and the `gain`.
        """
        step = (self.weight.abs().amax(0) / 127 * self.gain).log2().half()  # a logarithm keeps float16's precision
        weight = (self.weight * self.gain / step.float().exp2()).round().clamp(-127, 127)
        bias = self.bias - self.centre[: self.state_inputs] @ (weight * step.float().exp2())
        first_layer = {"weight": weight.to(torch.int8), "step": step, "bias": bias}
        return dict(self.state_dict()) | first_layer | self.normalisation()

    @torch.no_grad()
    def load(self, policy: Tensors) -> None:
        weight = policy["weight"] * policy["step"].float().exp2()
        centre = self.centre[: self.state_inputs].cpu()
        first_layer = {"weight": weight / self.gain, "bias": policy["bias"] + centre @ weight}
        self.load_state_dict({name: policy[name] for name in self.state_dict()} | first_layer)
