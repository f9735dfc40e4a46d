"""Elastic weight consolidation (Kirkpatrick et al., 2017), and its online form (Schwarz et al., 2018)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from dellcli.rl import QLearning, QNetwork, Replay, SharedNetworkAgent


class Ewc(SharedNetworkAgent):
    """A sum of quadratic penalties is itself one, so one importance and one anchor stand for all earlier lessons."""

    def before_lesson(self, network: QNetwork) -> None:
        super().before_lesson(network)
        kept, weights = self.memory.get("ewc", {}), parameters_to_vector(network.parameters()).detach()
        self.importance = kept.get("importance", torch.zeros_like(weights)).float()
        self.anchor = kept.get("anchor", weights).float()

    def extra_loss(self, algorithm: QLearning) -> Tensor | float:
        if "ewc" not in self.memory:
            return 0.0
        moved = parameters_to_vector(algorithm.network.parameters()) - self.anchor
        return self.options.strength / 2 * (self.importance * moved).dot(moved)

    def after_lesson(self, algorithm: QLearning, replay: Replay, task: int) -> None:
        super().after_lesson(algorithm, replay, task)
        fisher = fisher_diagonal(algorithm, replay, self.options.samples)
        # Importances span many orders of magnitude, which bfloat16 holds and float16 does not.
        if self.options.online:
            self.memory["ewc"] = {"importance": (self.options.fading * self.importance + fisher).bfloat16()}
        else:
            importance, weights = self.importance + fisher, parameters_to_vector(algorithm.averaged.parameters())
            anchor = weights.lerp(self.anchor, (self.importance / importance).nan_to_num())
            self.memory["ewc"] = {"importance": importance.bfloat16(), "anchor": anchor.half()}


def fisher_diagonal(algorithm: QLearning, replay: Replay, samples: int) -> Tensor:
    """Of the averaged network, with the value of each of the game's actions taken for the mean of a Gaussian."""
    network = algorithm.network
    network.load_state_dict(algorithm.averaged.state_dict())
    parameters, legal = list(network.parameters()), network.mask == 0
    squares = [torch.zeros_like(each) for each in parameters]
    for codes in replay.sample(samples, 1, np.random.default_rng(algorithm.generator.initial_seed())).codes[:, :1]:
        values = network(codes.float())[0, :, legal].mean(0)
        noise = torch.randn(len(values), generator=algorithm.generator) / len(values) ** 0.5
        for square, gradient in zip(squares, torch.autograd.grad(values @ noise, parameters), strict=True):
            square.addcmul_(gradient, gradient)
    return parameters_to_vector(squares) / samples
