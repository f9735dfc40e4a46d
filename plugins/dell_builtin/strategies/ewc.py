"""Elastic weight consolidation (Kirkpatrick et al., 2017), and its online form (Schwarz et al., 2018)."""

import copy

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from dellcli.interfaces import Tensors
from dellcli.rl import Network, QLearning, Replay, Strategy


class Ewc(Strategy):
    """A sum of quadratic penalties is itself one, so one importance and one anchor stand for all earlier lessons."""

    def before_lesson(self, network: Network) -> None:
        """Weights that the network has just grown have no importance."""
        weights = {name: each.detach() for name, each in network.named_parameters()}
        importance = self.memory.get("importance", {})
        anchor = self.memory.get("anchor", {})
        self.importance = _vector({name: importance.get(name, 0 * each) for name, each in weights.items()})
        self.anchor = _vector({name: anchor.get(name, each) for name, each in weights.items()})

    def extra_loss(self, algorithm: QLearning) -> Tensor | float:
        if not self.memory:
            return 0.0
        moved = parameters_to_vector(algorithm.network.parameters()) - self.anchor
        penalty = self.options.strength / 2 * (self.importance * moved).dot(moved)
        algorithm.log(ewc_penalty=penalty)
        return penalty

    def after_lesson(self, algorithm: QLearning, replay: Replay, task: int) -> None:
        network = algorithm.averaged
        fisher = fisher_diagonal(algorithm, replay, self.options.samples)
        if self.options.online:
            importance = self.options.fading * self.importance + fisher
        else:
            importance = self.importance + fisher
            weights = parameters_to_vector(network.parameters())
            anchor = weights.lerp(self.anchor, (self.importance / importance).nan_to_num())
            self.memory["anchor"] = _by_name(anchor.half(), network)
        # Importances span many orders of magnitude, which bfloat16 holds and float16 does not.
        self.memory["importance"] = _by_name(importance.bfloat16(), network)


def fisher_diagonal(algorithm: QLearning, replay: Replay, samples: int) -> Tensor:
    """Of the averaged network, with the value of each of the game's actions taken for the mean of a Gaussian."""
    network = copy.deepcopy(algorithm.averaged).requires_grad_()
    parameters = list(network.parameters())
    squares = [torch.zeros_like(each) for each in parameters]
    rng = np.random.default_rng(algorithm.generator.initial_seed())
    for codes in replay.sample(samples, 1, rng).codes[:, :1]:
        values = network(codes.float())[0, :, network.mask == 0].mean(0)
        noise = torch.randn(len(values), generator=algorithm.generator) / len(values) ** 0.5
        gradients = torch.autograd.grad(values @ noise, parameters, materialize_grads=True)
        for square, gradient in zip(squares, gradients, strict=True):
            square.addcmul_(gradient, gradient)
    return parameters_to_vector(squares) / samples


def _vector(tensors: Tensors) -> Tensor:
    return torch.cat([each.float().flatten() for each in tensors.values()])


def _by_name(vector: Tensor, network: Network) -> Tensors:
    weights = dict(network.named_parameters())
    pieces = vector.split([each.numel() for each in weights.values()])
    return {name: piece.view_as(each).clone() for (name, each), piece in zip(weights.items(), pieces, strict=True)}
