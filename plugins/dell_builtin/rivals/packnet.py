"""PackNet (Mallya and Lazebnik, 2018): prune the network after each task, and freeze what is left."""

import numpy as np
import torch
from torch import Tensor

from dellcli.interfaces import Tensors
from dellcli.rl import QLearning, QNetwork, Replay, SharedNetworkAgent, store_policy

PACKED = ("weight", "second.0.weight")  # the two layers. Each lesson has biases, norms and heads of its own


class PackNet(SharedNetworkAgent):
    """Each lesson stores the weights that it claimed. A task plays with those of its last lesson and all before it."""

    def before_lesson(self, network: QNetwork) -> None:
        weights, self.pruned = network.state_dict(), False
        self.fixed = {name: torch.zeros_like(weights[name]) for name in PACKED}
        self.free = {name: torch.ones_like(weights[name], dtype=torch.bool) for name in PACKED}
        for lesson in self._lessons():
            for name in PACKED:
                claimed = _claimed(self.memory[lesson], name)
                self.fixed[name][claimed], self.free[name][claimed] = self.memory[lesson][name].float(), False
        if self._lessons():
            network.load_state_dict(weights | self.fixed)

    def after_step(self, algorithm: QLearning) -> None:
        if not self.pruned and algorithm.share >= 1 - self.options.retrain:
            self._prune(algorithm)
        self._hold(algorithm.network)

    def after_lesson(self, algorithm: QLearning, replay: Replay, task: int) -> None:
        if not self.pruned:  # the lesson was too short to reach its retraining
            self._prune(algorithm)
        own, lesson = store_policy(algorithm.averaged.state_dict()), len(self._lessons())
        for name, claimed in self.free.items():
            own |= {name: own[name][claimed], f"claimed.{name}": torch.from_numpy(np.packbits(claimed.numpy(), axis=1))}
        self.memory[f"lesson-{lesson}"] = own
        self.memory[f"game-{task}"]["lessons"] = torch.tensor(lesson + 1)

    def weights(self, task: int) -> Tensors:
        lessons = [self.memory[group] for group in self.policy_groups(task)[1:]]
        weights = {name: each for name, each in lessons[-1].items() if not name.startswith("claimed.")}
        for name in PACKED:
            masks = [_claimed(lesson, name) for lesson in lessons]
            weights[name] = torch.zeros(masks[0].shape, dtype=torch.half)
            for claimed, lesson in zip(masks, lessons, strict=True):
                weights[name][claimed] = lesson[name]
        return weights

    def policy_groups(self, task: int) -> list[str]:
        return [f"game-{task}", *self._lessons()[: int(self.memory[f"game-{task}"]["lessons"])]]

    def _lessons(self) -> list[str]:
        return [f"lesson-{n}" for n in range(sum(group.startswith("lesson-") for group in self.memory))]

    def _prune(self, algorithm: QLearning) -> None:
        """In each layer, the smallest of the free weights become zero and stay so until the next lesson."""
        for name, free in self.free.items():
            sizes = algorithm.averaged.get_parameter(name).abs().masked_fill(~free, torch.inf).flatten()
            free.view(-1)[sizes.argsort(stable=True)[: int(self.options.prune * free.sum())]] = False
        self.pruned = True
        self._hold(algorithm.averaged)

    def _hold(self, network: QNetwork) -> None:
        for name in PACKED:
            weight = network.get_parameter(name)
            weight.copy_(torch.where(self.free[name], weight, self.fixed[name]))


def _claimed(lesson: Tensors, name: str) -> Tensor:
    """A mask is stored as one bit for each weight."""
    return torch.from_numpy(np.unpackbits(lesson[f"claimed.{name}"].numpy(), axis=1, count=len(lesson["bias"]))).bool()
