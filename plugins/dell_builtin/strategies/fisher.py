"""How much each weight matters, by the diagonal of the Fisher information."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from dellcli.interfaces import Tensors
from dellcli.rl import Network, QLearning, Replay


def action_values(network: Network, codes: Any) -> Tensor:
    """(N, actions), for those that the game uses."""
    return network(codes)[..., network.mask == 0].mean(1)


@torch.enable_grad()
def fisher_diagonal(
    network: Network, outputs: Callable[[Network, Any], Tensor], algorithm: QLearning, replay: Replay, samples: int
) -> Tensor:
    """As one vector, over states of the replay, with each of the `outputs` taken for the mean of a Gaussian."""
    network = copy.deepcopy(network).requires_grad_()
    parameters = list(network.parameters())
    squares = [torch.zeros_like(each) for each in parameters]
    rng = np.random.default_rng(algorithm.generator.initial_seed())
    for codes in replay.sample(samples, 1, rng).codes[:, :1]:
        means = outputs(network, network.unpack(algorithm.fitted, codes))[0]
        noise = torch.randn(len(means), generator=algorithm.generator) / len(means) ** 0.5
        gradients = torch.autograd.grad(means @ noise, parameters, materialize_grads=True)
        for square, gradient in zip(squares, gradients, strict=True):
            square.addcmul_(gradient, gradient)
    return parameters_to_vector(squares) / samples


def as_vector(tensors: Tensors, network: Network) -> Tensor:
    """In the order of the network's parameters, with zeros for those that `tensors` lacks."""
    return torch.cat(
        [tensors.get(name, torch.zeros_like(each)).float().flatten() for name, each in network.named_parameters()]
    )


def by_name(vector: Tensor, network: Network) -> Tensors:
    weights = dict(network.named_parameters())
    pieces = vector.split([each.numel() for each in weights.values()])
    return {name: piece.view_as(each).clone() for (name, each), piece in zip(weights.items(), pieces, strict=True)}
