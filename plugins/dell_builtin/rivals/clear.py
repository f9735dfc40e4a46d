"""Continual learning with experience and replay (Rolnick et al., 2019)."""

import numpy as np
import torch
from torch import Tensor

from dellcli.interfaces import Tensors
from dellcli.rl import SEGMENT, QLearning, QNetwork, Replay, Segments, SharedNetworkAgent, q_loss, q_targets, unpack

PER_SEGMENT = ("codes", "actions", "rewards", "lost", "cut", "values")
STANDARD = ("centre", "gain", "mask", "mean")  # how a lesson read its codes, which a later one of its game may change


class Clear(SharedNetworkAgent):
    """The reservoir holds an equal, uniform sample of each lesson, with the values that the network gave it."""

    def before_lesson(self, network: QNetwork) -> None:
        super().before_lesson(network)
        lessons = sum(name.endswith("/actions") for name in self.buffer)
        self.reservoir = [_unpacked(self.buffer, f"{lesson}/") for lesson in range(lessons)]
        self.networks: list[list[QNetwork]] = []  # the trained and the averaged one, as each old lesson read its game

    def extra_loss(self, algorithm: QLearning) -> Tensor | float:
        """The loss of as many old decisions as the minibatch has new ones, all from one earlier lesson."""
        if not self.reservoir:
            return 0.0
        both = [each.state_dict(keep_vars=True) for each in (algorithm.network, algorithm.averaged)]
        self.networks = self.networks or [[QNetwork.of(each, old) for each in both] for old in self.reservoir]
        options, lesson = algorithm.options, int(torch.randint(len(self.reservoir), (), generator=algorithm.generator))
        old, (network, averaged) = self.reservoir[lesson], self.networks[lesson]
        held, length = old["actions"].shape
        rows = torch.randint(held, (max(options.minibatch // length, 1),), generator=algorithm.generator)
        codes, actions, rewards, lost, cut, values = (old[name][rows] for name in PER_SEGMENT)
        segments = Segments(codes, actions.long(), rewards.float(), lost, cut)
        inputs, shape = unpack(old, codes.flatten(0, 1)), codes.shape[:2]
        later = averaged(inputs).mean(1).unflatten(0, shape)
        targets = q_targets(later, segments, segments.points, options.gamma, options.trace_decay, options.action_gap)
        heads = network(inputs).unflatten(0, shape)
        drift = (heads.mean(2) - values)[..., old["mask"] == 0].square().mean()
        replayed = q_loss(heads[:, :-1].flatten(0, 1), segments.actions.flatten(), targets.flatten())
        return replayed + self.options.cloning * drift

    def after_lesson(self, algorithm: QLearning, replay: Replay, task: int) -> None:
        super().after_lesson(algorithm, replay, task)
        share = max(self.options.capacity // SEGMENT // (len(self.reservoir) + 1), 1)
        segments = replay.sample(share, SEGMENT, np.random.default_rng(algorithm.generator.initial_seed()))
        values = algorithm.averaged(unpack(algorithm.fitted, segments.codes.flatten(0, 1))).mean(1)
        rewards, values = algorithm.rewards(segments).half(), values.unflatten(0, (share, -1)).half()
        columns = segments.codes, segments.actions.byte(), rewards, segments.lost, segments.cut, values
        game = {name: each for name, each in self.memory[f"game-{task}"].items() if name in STANDARD}
        for lesson, kept in enumerate([*self.reservoir, game | dict(zip(PER_SEGMENT, columns, strict=True))]):
            thinned = kept | {name: kept[name][:share].clone() for name in PER_SEGMENT}
            self.buffer |= {f"{lesson}/{name}": each for name, each in _packed(thinned).items()}


def _packed(lesson: Tensors) -> Tensors:
    """Most codes are zero, so a bit says which are not, and only those are stored."""
    used = lesson["codes"] != 0
    return lesson | {"codes": lesson["codes"][used], "used": torch.from_numpy(np.packbits(used.numpy(), axis=2))}


def _unpacked(buffer: Tensors, prefix: str) -> Tensors:
    lesson = {name.removeprefix(prefix): each for name, each in buffer.items() if name.startswith(prefix)}
    used = torch.from_numpy(np.unpackbits(lesson.pop("used").numpy(), axis=2)).bool()
    return lesson | {"codes": torch.zeros(used.shape, dtype=torch.int8).masked_scatter_(used, lesson["codes"])}
