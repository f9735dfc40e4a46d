"""Low-rank adapters (Hu et al., 2022) on a shared network that its first lesson leaves frozen."""

import dataclasses
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from dell_builtin.networks.columns import Columns
from dellcli.interfaces import Parts, Tensors
from dellcli.rl import Network, QLearning, Replay, SharedNetworkAgent, store_policy


class Adapted(Columns):
    """One column. After the first lesson each hidden matrix is frozen, and a product of two thin ones adds to it."""

    most_columns = 1
    rank: ClassVar[int]

    def build(self) -> None:
        super().build()
        self.lefts = nn.ParameterDict()
        self.rights = nn.ParameterDict()
        for name, weight in self.matrices().items():
            weight.requires_grad_(False)
            # The left one starts at zero, so that an input which never comes up changes nothing.
            self.lefts[_key(name)] = torch.zeros(len(weight), self.rank)
            self.rights[_key(name)] = torch.randn(self.rank, weight[0].numel()) / self.rank**0.5

    @property
    def sparse_layers(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(f"lefts.{_key(name)}" for name in self.matrices() if name in self.column.sparse_layers)

    def matrices(self) -> Tensors:
        return self.columns[0].hidden_matrices() if self.lesson else {}

    def action_values(self, codes: Any) -> Tensor:
        factors = {f"lefts.{key}": each for key, each in self.lefts.items()}
        factors |= {f"rights.{key}": each for key, each in self.rights.items()}
        merged = {name: _merged(name, weight, factors) for name, weight in self.matrices().items()}
        return torch.func.functional_call(self.columns[0], merged, (codes,))


class LowRank(SharedNetworkAgent):
    """Each later lesson stores an adapter for its task, with biases, norms and output layers of its own."""

    def __init__(self, options: Any, parts: Parts) -> None:
        super().__init__(options, parts)
        self.refuse_weight_keepers("lora")
        column = self.learner.network.cls
        self.adapted = type(f"Adapted{column.__name__}", (Adapted, column), {"column": column, "rank": options.rank})

    def lesson_network(self) -> Any:
        return dataclasses.replace(self.learner.network, cls=self.adapted)

    def before_lesson(self, network: Network) -> None:
        """A task goes on from its own adapter, or from that of a task which looks the same."""
        adapter = self.memory.get(f"adapter-{network.task}") or self.memory.get(f"adapter-{network.alike}", {})
        network.get_submodule("columns.0").load_state_dict(self.memory.get("network", {}), strict=False)
        network.load_state_dict(adapter, strict=False)

    def after_lesson(self, algorithm: QLearning, replay: Replay, task: int) -> None:
        network: Any = algorithm.averaged
        if network.lesson:
            frozen = {f"columns.0.{name}" for name in network.matrices()}
            own = {name: each for name, each in network.state_dict().items() if name not in frozen}
            self.memory[f"adapter-{task}"] = store_policy(own)
        else:
            self.memory["network"] = store_policy(network.columns[0].state_dict())

    def weights(self, task: int) -> Tensors:
        """With the adapter folded in, so that it plays as fast as the plain network."""
        adapter = {name: each.float() for name, each in self.memory.get(f"adapter-{task}", {}).items()}
        weights = {}
        for name, shared in self.memory["network"].items():
            if f"lefts.{_key(name)}" in adapter:
                weights[name] = _merged(name, shared.float(), adapter)
            else:
                weights[name] = adapter.get(f"columns.0.{name}", shared)
        return weights

    def policy_groups(self, task: int) -> list[str]:
        return [*super().policy_groups(task), *({f"adapter-{task}"} & self.memory.keys())]


def _key(name: str) -> str:
    return name.replace(".", "/")


def _merged(name: str, weight: Tensor, factors: Tensors) -> Tensor:
    return weight + (factors[f"lefts.{_key(name)}"] @ factors[f"rights.{_key(name)}"]).view_as(weight)
