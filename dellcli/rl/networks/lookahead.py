"""The network `look-ahead`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dellcli.interfaces import Encoder, Tensors
from dellcli.rl.inputs.perception import Perception
from dellcli.rl.inputs.views import View
from dellcli.rl.networks.coding import split
from dellcli.rl.networks.qnetwork import QNetwork
from dellcli.rl.networks.units import HiddenLayer
from dellcli.rl.player.joystick import BUTTON_OF, DIRECTION_OF
from dellcli.rl.player.lookahead import CONTEXT_SCALE, INPUT_SCALE, TERM_SCALE, LookAheadPass
from dellcli.rl.player.mlp import HEADS, head_halves


def used_terms(mask: Tensor) -> tuple[Tensor, Tensor]:
    """The directions that a game uses, and for each action which of their terms it takes."""
    directions = np.unique(DIRECTION_OF[mask.numpy() == 0])
    places = np.searchsorted(directions, DIRECTION_OF) % len(directions)  # any term will do for a masked action
    return torch.from_numpy(directions), torch.from_numpy(2 * places + BUTTON_OF)


class LookAheadNetwork(QNetwork):
    """`mlp`, and a term of each action's value from what the encoder says that its direction leads to.

    One small layer serves all nine directions, so one death teaches what is dangerous in each. With an encoder that
    does not look ahead, this is `mlp`.
    """

    version = LookAheadPass.version
    output_layers = ("head", "look_head", "look_straight")
    fast_pass = LookAheadPass

    @classmethod
    def perception(cls, encoder: Encoder, view: View) -> Perception:
        return Perception(encoder, view, looks_ahead=True)

    def build(self) -> None:
        super().build()
        if self.look_ahead:
            units = self.hidden // 2
            self.look = nn.Linear(self.look_ahead, units)
            self.context = nn.Linear(self.hidden, units, bias=False)
            self.look_activation = nn.ReLU()
            self.look_head = nn.Linear(units, HEADS * 2, bias=False)  # without the button, and with it
            self.look_straight = nn.Linear(self.look_ahead, 2, bias=False)
            self.look_halves = torch.from_numpy(head_halves(units, 2))
            nn.init.zeros_(self.look_head.weight)
            nn.init.zeros_(self.look_straight.weight)

    def suit_actions(self) -> None:
        super().suit_actions()
        self.directions, self.term_of = used_terms(self.mask)

    def hidden_layers(self) -> list[HiddenLayer]:
        if not self.look_ahead:
            return super().hidden_layers()
        incoming = [*self.look.parameters(), self.context.weight]
        return [HiddenLayer(self.look_activation, incoming, [self.look_head.weight]), *super().hidden_layers()]

    def action_values(self, codes: Any) -> Tensor:
        features = self.features(codes)
        return self.heads(features) + self.direction_terms(codes, features)

    def direction_terms(self, codes: Any, features: Tensor) -> Tensor | float:
        """(N, HEADS, 18)."""
        if not self.look_ahead:
            return 0.0
        # The inputs are many, so they are multiplied once, and it is the weights that are centred and scaled.
        weight = INPUT_SCALE * torch.cat([self.look.weight, self.look_straight.weight])
        ahead = split(codes, self.look_ahead)[1].index_select(1, self.directions)
        sums = F.linear(ahead.float(), weight, -weight @ self._look_centre())
        own, straight = sums.split([self.look.out_features, 2], 2)
        units = self.look_activation(own + (self.look.bias + CONTEXT_SCALE * self.context(features))[:, None])
        terms = F.linear(units, self.look_head.weight * self.look_halves).unflatten(2, (HEADS, 2))
        terms = terms + straight[:, :, None]
        return TERM_SCALE * terms.transpose(1, 2).flatten(2).index_select(2, self.term_of)

    def _look_centre(self) -> Tensor:
        return self.centre[self.state_inputs :][: self.look_ahead]

    def stored(self) -> Tensors:
        return super().stored() | ({"look_centre": self._look_centre()} if self.look_ahead else {})

    def load(self, policy: Tensors) -> None:
        super().load(policy)
        if self.look_ahead:
            look_centre = policy["look_centre"].to(self.centre)
            self.centre = torch.cat([self.centre[: self.state_inputs], look_centre.repeat(9)])
