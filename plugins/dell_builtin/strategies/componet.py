"""CompoNet (Malagón et al., 2024): each new module attends to the outputs of the frozen ones before it."""

from typing import Any

import torch
from torch import Tensor, nn

from dell_builtin.networks.columns import Columns, columns_of
from dellcli.interfaces import Parts
from dellcli.rl import SharedNetworkAgent, watching

ACTIONS = 18
WIDTH = 32  # of queries, keys and the context


class Attention(nn.Module):
    """One head, whose query comes from the state. A learned code for each place tells the outputs apart."""

    def __init__(self, units: int, places: int) -> None:
        super().__init__()
        self.query = nn.Linear(units, WIDTH)
        self.key = nn.Linear(ACTIONS, WIDTH)
        self.places = nn.Parameter(torch.randn(places, ACTIONS))

    def forward(self, state: Tensor, outputs: Tensor) -> Tensor:
        """(N, units) and (N, places, 18) -> their weighted mean, (N, 18)."""
        logits = self.key(outputs + self.places) @ self.query(state)[:, :, None] / WIDTH**0.5
        return (logits.softmax(1) * outputs).sum(1)


class Composer(nn.Module):
    """All that a module has beside its own network."""

    def __init__(self, units: int, earlier: int, scale: float) -> None:
        super().__init__()
        self.output_head = Attention(units, earlier)
        self.scale = nn.Parameter(torch.tensor([scale]))
        self.input_head = Attention(units, earlier + 1)
        self.context = nn.Linear(ACTIONS, WIDTH)
        self.inner = nn.Sequential(nn.Linear(units + WIDTH, WIDTH), nn.ReLU())
        self.head = nn.Linear(WIDTH, ACTIONS, bias=False)
        nn.init.zeros_(self.head.weight)

    def forward(self, state: Tensor, outputs: Tensor) -> Tensor:
        """(N, 18): the proposal, with the internal policy's correction from its context."""
        proposal = self.scale * self.output_head(state, outputs)
        context = self.context(self.input_head(state, torch.cat([proposal[:, None], outputs], 1)))
        return proposal + self.head(self.inner(torch.cat([state, context], 1)))


class Modules(Columns):
    """A module is a column with a composer. It reads the earlier ones' action values, and none of their units."""

    def joint(self, earlier: int) -> nn.Module:
        return Composer(self.hidden_layers()[-1].units, earlier, self.lateral_scale) if earlier else nn.Identity()

    def action_values(self, codes: Any) -> Tensor:
        outputs: list[Tensor] = []
        for column, composer in zip(self.columns, self.laterals, strict=True):
            with watching(column.hidden_layers()[-1:]) as activities:
                values = column.action_values(codes)
            if outputs:
                values = values + composer(activities[0], torch.stack(outputs, 1))[:, None]
            outputs.append(values.mean(1))
        return values


class CompoNet(SharedNetworkAgent):
    """Each lesson adds a module. A task plays with the modules that its last lesson had."""

    def __init__(self, options: Any, parts: Parts) -> None:
        super().__init__(options, parts)
        column = self.learner.network
        modules = columns_of(column.cls, options.proposal, form=Modules)
        self.learner.use_network(f"{column.name}-modules", modules, column.options)
