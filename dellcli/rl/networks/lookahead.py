"""The network `look-ahead`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dellcli.interfaces import Encoder, Tensors
from dellcli.rl.inputs.perception import Perception
from dellcli.rl.inputs.views import View
from dellcli.rl.networks.coding import in_directions, split
from dellcli.rl.networks.qnetwork import QNetwork
from dellcli.rl.networks.units import HiddenLayer
from dellcli.rl.player.joystick import BUTTON_OF, DIRECTION_OF
from dellcli.rl.player.lookahead import CONTEXT_SCALE, INPUT_SCALE, TERM_SCALE, LookAheadPass
from dellcli.rl.player.mlp import HEADS, head_halves


def used_terms(mask: Tensor) -> tuple[Tensor, Tensor]:
    """The directions that a game uses, and for each action which of their terms it takes."""
    directions = np.unique(DIRECTION_OF[mask.numpy() == 0])
    places = np.searchsorted(directions, DIRECTION_OF) % len(directions)  # any term will do for a masked action
    return torch.from_numpy(directions), torch.from_numpy(BUTTON_OF * len(directions) + places)


class LookAheadNetwork(QNetwork):
    """The network `look-ahead`.

    `mlp`, and a term of each action's value from what the encoder says that its direction leads to.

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
        # The inputs are many, so it is the weights that are centred and scaled. The units are few, and come first.
        weight = INPUT_SCALE * torch.cat([self.look.weight, self.look_straight.weight])
        ahead = in_directions(split(codes, self.look_ahead)[1], self.directions)
        sums = torch.addmm(-weight @ self._look_centre()[:, None], weight, ahead.flatten(0, 1).T)
        own, straight = sums.unflatten(1, ahead.shape[:2]).split([self.look.out_features, 2])
        context = torch.addmm(self.look.bias[:, None], self.context.weight, features.T, alpha=CONTEXT_SCALE)
        units = self.look_activation((own + context[:, None]).permute(2, 1, 0)).permute(2, 1, 0)
        terms = (self.look_head.weight * self.look_halves) @ units.flatten(1)
        terms = terms.view(HEADS, *straight.shape) + straight
        return TERM_SCALE * terms.flatten(1, 2).index_select(1, self.term_of).permute(2, 0, 1)

    def _look_centre(self) -> Tensor:
        return self.centre[self.state_inputs :][: self.look_ahead]

    def stored(self) -> Tensors:
        return super().stored() | ({"look_centre": self._look_centre()} if self.look_ahead else {})

    def load(self, policy: Tensors) -> None:
        super().load(policy)
        if self.look_ahead:
            look_centre = policy["look_centre"].to(self.centre)
            self.centre = torch.cat([self.centre[: self.state_inputs], look_centre.repeat(9)])
