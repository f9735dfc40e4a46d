"""Progress and compress (Schwarz et al., 2018)."""

import copy
import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from dell_builtin.networks.columns import columns_of
from dell_builtin.strategies.fisher import action_values, as_vector, by_name, fisher_diagonal
from dellcli.interfaces import Parts
from dellcli.rl import Network, QLearning, Replay, SharedNetworkAgent, store_policy


class ProgressCompress(SharedNetworkAgent):
    """A new active column learns each lesson beside the frozen knowledge base, and is then distilled into it.

    Only the knowledge base is stored, and it plays every task.
    """

    def __init__(self, options: Any, parts: Parts) -> None:
        super().__init__(options, parts)
        self.refuse_weight_keepers("progress-compress")
        self.two_columns = columns_of(self.learner.network.cls, options.lateral, 2)

    def lesson_network(self) -> Any:
        return dataclasses.replace(self.learner.network, cls=self.two_columns)

    def before_lesson(self, network: Network) -> None:
        """The first lesson has only an active column, and that becomes the knowledge base."""
        if "network" in self.memory:
            network.get_submodule("columns.0").load_state_dict(self.memory["network"])

    def after_lesson(self, algorithm: QLearning, replay: Replay, task: int) -> None:
        base: Any = copy.deepcopy(algorithm.averaged.get_submodule("columns.0")).requires_grad_()
        importance = self.options.fading * as_vector(self.memory.get("importance", {}), base)
        if "network" in self.memory:
            self._compress(algorithm, replay, base, importance)
        importance += fisher_diagonal(base, advantages, algorithm, replay, self.options.samples)
        self.memory["network"] = store_policy(base.state_dict())
        self.memory["importance"] = by_name(importance.bfloat16(), base)

    @torch.enable_grad()
    def _compress(self, algorithm: QLearning, replay: Replay, base: Network, importance: Tensor) -> None:
        """On the lesson's replay, under the penalty of online EWC."""
        anchor = parameters_to_vector(base.parameters()).detach()
        updates = max(round(self.options.compress * algorithm.updates), 1)
        optimiser = torch.optim.Adam(base.parameters(), algorithm.options.lr * base.lr_scale, eps=1e-5, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, updates)
        rng = np.random.default_rng(algorithm.generator.initial_seed())
        for _ in range(updates):
            codes = base.unpack(algorithm.fitted, replay.sample(algorithm.options.minibatch, 0, rng).codes[:, 0])
            error = (advantages(base, codes) - advantages(algorithm.averaged, codes)).square().mean() / 2
            moved = parameters_to_vector(base.parameters()) - anchor
            penalty = self.options.strength / 2 * (importance * moved).dot(moved)
            optimiser.zero_grad()
            (error + penalty).backward()
            optimiser.step()
            schedule.step()
        algorithm.log(compress_error=error, compress_penalty=penalty)


def advantages(network: Network, codes: Any) -> Tensor:
    """(N, actions). Like a policy, they do not change when all of a state's values rise together."""
    values = action_values(network, codes)
    return values - values.mean(1, keepdim=True)
