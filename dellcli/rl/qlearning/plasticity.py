"""Signs that a network is losing its ability to learn."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from dellcli.rl.networks.network import Network
from dellcli.rl.networks.units import dormant, units_last, watching
from dellcli.rl.qlearning.algorithm import QLearning, Strategy

MEASUREMENTS = 20  # in a lesson, so that each tenth has one wherever its rounds begin
DORMANT = 0.025  # of the layer's mean activity
RANK_SHARE = 0.99  # of the sum of the singular values
ACTIVATIONS = {"relu", "leaky_relu", "elu", "selu", "gelu", "silu", "mish", "tanh"}


class Plasticity(Strategy):
    """The strategy that logs dormant units, the rank of the features and norms.

    It only logs: it stores nothing, and changes no weight and no random stream.
    """

    _measured = -1  # the part of the lesson in which it last measured

    def before_lesson(self, network: Network) -> None:
        self._measured = -1

    def after_step(self, algorithm: QLearning) -> None:
        part = int(algorithm.share * MEASUREMENTS)
        if part == self._measured:
            return
        self._measured = part
        trained = [each for each in algorithm.network.parameters() if each.requires_grad]
        algorithm.log(
            weight_norm=_norm(trained), gradient_norm=_norm(each.grad for each in trained if each.grad is not None)
        )
        layers = hidden_activity(algorithm.network, algorithm.minibatch.codes)
        if layers and layers[-1].isfinite().all():
            asleep = torch.cat([dormant(layer, DORMANT) for layer in layers])
            algorithm.log(dormant_share=asleep.float().mean(), feature_rank=feature_rank(layers[-1]))


def feature_rank(features: Tensor) -> int:
    """Of (..., units): how many singular values make up nearly all of their sum (Kumar et al., 2021)."""
    values = torch.linalg.svdvals(features.flatten(0, -2))
    before = values.cumsum(0) - values
    return int((before < RANK_SHARE * values.sum()).sum())


def hidden_activity(network: Network, codes: Any) -> list[Tensor]:
    """(..., units) for each hidden layer. Where a network declares none, its activation functions stand for them."""
    modes = {module: module.training for module in network.modules()}
    network.eval()  # or the statistics of a batch norm would move
    with (
        torch.random.fork_rng(devices=[]),
        torch.enable_grad(),
        watching(network.hidden_layers()) as declared,
        _Activations() as found,
    ):
        network(codes)
    for module, training in modes.items():
        module.training = training
    return [declared[number].detach() for number in sorted(declared)] or found.outputs


class _Activations(TorchFunctionMode):
    """Notes the output of each activation function that a trained weight feeds, be it a module or a plain call."""

    def __init__(self) -> None:
        super().__init__()
        self.outputs: list[Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **kwargs or {})
        if func.__name__.removesuffix("_") in ACTIVATIONS and output.requires_grad and output.dim() > 1:
            self.outputs.append(units_last(output.detach()))
        return output


def _norm(tensors: Iterable[Tensor]) -> float:
    return sum(float(each.detach().square().sum()) for each in tensors) ** 0.5
