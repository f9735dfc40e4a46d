"""Copies of any network side by side, each of which also reads the frozen ones before it (Rusu et al., 2016)."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from dellcli import DellError
from dellcli.interfaces import Tensors
from dellcli.rl import HiddenLayer, Network, watching


class Lateral(nn.Module):
    """The paper's adapter, U relu(V (alpha h)): from one hidden layer of all earlier columns to that of a new one."""

    def __init__(self, units: int, columns: int, scale: float) -> None:
        super().__init__()
        self.scales = nn.Parameter(torch.full((columns,), scale))
        self.layers = nn.Sequential(nn.Linear(columns * units, units), nn.ReLU(), nn.Linear(units, units, bias=False))

    def forward(self, activities: list[Tensor]) -> Tensor:
        """(..., units) from each column -> (..., units)."""
        return self.layers((torch.stack(activities, -1) * self.scales).flatten(-2))


class Columns(Network):
    """One column for each lesson. Only the newest learns and gives values. All read the inputs of the present game."""

    sparse_layers = ()  # each column names its own
    column: ClassVar[type[Network]]
    lateral_scale: ClassVar[float]
    most_columns: ClassVar[int | None]

    columns: Any  # an nn.ModuleList of networks
    laterals: Any  # and the joint of each

    def build(self) -> None:
        self.columns = nn.ModuleList()
        self.laterals = nn.ModuleList()
        for earlier in range(self.lesson + 1)[: self.most_columns]:
            self.requires_grad_(False)
            self.columns.append(self.column(self.inputs, self.hidden, self.mask, self.options, 0, self.look_ahead))
            self.laterals.append(self.joint(earlier))

    def joint(self, earlier: int) -> nn.Module:
        """By which the newest column reads so many earlier ones: a Lateral for each hidden layer."""
        layers = self.hidden_layers() if earlier else []
        return nn.ModuleList(Lateral(each.units, earlier, self.lateral_scale) for each in layers)

    def action_values(self, codes: Any) -> Tensor:
        earlier: list[dict[int, Tensor]] = []
        for column, laterals in zip(self.columns, self.laterals, strict=True):
            added = [lateral([each[number] for each in earlier]) for number, lateral in enumerate(laterals)]
            with watching(column.hidden_layers(), added) as activities:
                values = column.action_values(codes)
            earlier.append(activities)
        return values

    def hidden_layers(self) -> list[HiddenLayer]:
        return self.columns[-1].hidden_layers()

    def standardise(self, codes: Tensor) -> None:
        self.columns[-1].standardise(codes)
        self.normalise_as(self.normalisation())

    def normalisation(self) -> Tensors:
        return self.columns[-1].normalisation()

    def normalise_as(self, normalisation: Tensors) -> None:
        self.mask = normalisation["mask"].float()
        for column in self.columns:
            column.normalise_as(normalisation)

    stored = Network.stored
    load = Network.load


def columns_of(
    column: type[Network], lateral_scale: float, most_columns: int | None = None, form: type[Columns] = Columns
) -> type[Columns]:
    """It inherits from `column` what that reads, and how a replay keeps it."""
    if column.hidden_layers is Network.hidden_layers:
        raise DellError(f"Columns are joined at their hidden layers, so {column.__name__} needs `hidden_layers`.")
    settings = {"column": column, "lateral_scale": lateral_scale, "most_columns": most_columns}
    return type(f"{column.__name__}{form.__name__}", (form, column), settings)
