"""PackNet (Mallya and Lazebnik, 2018): prune the network after each task, and freeze what is left."""

import logging

import numpy as np
import torch
from torch import Tensor

from dellcli.interfaces import Tensors
from dellcli.rl import Network, QLearning, Replay, Strategy, store_policy

log = logging.getLogger("dellcli.packnet")


class PackNet(Strategy):
    """Each lesson stores the weights that it claimed. A task plays with those of its last lesson and all before it.

    The hidden layers' matrices are shared in this way. Each lesson has biases, norms and output layers of its own,
    which start untrained. The paper and Continual World keep the first task's biases and norms for all later ones.
    """

    keeps_weights = True

    def before_lesson(self, network: Network) -> None:
        lessons = self._lessons()
        self.pruned = False
        self.fixed: Tensors = {}
        self.free: Tensors = {}
        for name, weight in network.hidden_matrices().items():
            self.fixed[name], claimed = self._claimed(lessons, name, weight)
            self.free[name] = ~claimed
            if claimed.any():
                weight.data.copy_(self.fixed[name])
        if full := [name for name, free in self.free.items() if not free.any()]:
            log.warning(
                "PackNet is full after %d lessons: this one can claim no weight of %s. "
                "A higher packnet.prune or learner.hidden leaves more room.",
                *(len(lessons), " or ".join(map(repr, full))),
            )

    def after_step(self, algorithm: QLearning) -> None:
        if not self.pruned and algorithm.share >= 1 - self.options.retrain:
            self._prune(algorithm)
        self._hold(algorithm.network)

    def after_lesson(self, algorithm: QLearning, replay: Replay, task: int) -> None:
        if not self.pruned:  # the lesson was too short to reach its retraining
            self._prune(algorithm)
        own = store_policy(algorithm.averaged.state_dict())
        for name, claimed in self.free.items():
            own[name] = own[name][claimed.cpu()]
            own[f"claimed.{name}"] = torch.from_numpy(np.packbits(claimed.cpu().numpy(), axis=-1))
        algorithm.log(packnet_claimed_weights=sum(int(claimed.sum()) for claimed in self.free.values()))
        self.memory[f"lesson-{len(self._lessons())}"] = own
        self.memory[f"task-{task}"] = {"lessons": torch.tensor(len(self._lessons()))}

    def before_play(self, network: Network, task: int) -> None:
        lessons = self.play_groups(task)[1:]
        weights = {name: self.memory[lessons[-1]][name] for name in network.state_dict()}
        for name, weight in network.hidden_matrices().items():
            weights[name], _ = self._claimed(lessons, name, weight)
        network.load_state_dict(weights)

    def play_groups(self, task: int) -> list[str]:
        return [f"task-{task}", *self._lessons()[: int(self.memory[f"task-{task}"]["lessons"])]]

    def _lessons(self) -> list[str]:
        return [f"lesson-{n}" for n in range(sum(group.startswith("lesson-") for group in self.memory))]

    def _claimed(self, lessons: list[str], name: str, like: Tensor) -> tuple[Tensor, Tensor]:
        """A layer's weights as those lessons fixed them, with zeros for the rest, and which ones they claimed."""
        weights = torch.zeros(like.shape)
        claimed = torch.zeros(like.shape, dtype=torch.bool)
        for stored in (self.memory[lesson] for lesson in lessons if name in self.memory[lesson]):
            bits = np.unpackbits(stored[f"claimed.{name}"].cpu().numpy(), axis=-1, count=like.shape[-1])
            mask = torch.from_numpy(bits).bool()
            weights[mask] = stored[name].float().cpu()
            claimed |= mask
        return weights.to(like.device), claimed.to(like.device)

    def _prune(self, algorithm: QLearning) -> None:
        """In each layer, the smallest of the free weights become zero and stay so until the next lesson."""
        for name, free in self.free.items():
            sizes = algorithm.averaged.get_parameter(name).abs().masked_fill(~free, torch.inf).flatten()
            free.view(-1)[sizes.argsort(stable=True)[: int(self.options.prune * free.sum())]] = False
        self.pruned = True
        self._hold(algorithm.averaged)

    def _hold(self, network: Network) -> None:
        for name, free in self.free.items():
            weight = network.get_parameter(name)
            weight.copy_(torch.where(free, weight, self.fixed[name]))
