"""Continual learning with experience and replay (Rolnick et al., 2019)."""

import numpy as np
import torch
from torch import Tensor

from dellcli.interfaces import Tensors
from dellcli.rl import SEGMENT, Network, QLearning, Replay, Segments, Strategy, q_loss, q_targets, store_policy

PER_SEGMENT = ("codes", "actions", "rewards", "terminated", "truncated", "values")


class Clear(Strategy):
    """The reservoir holds an equal, uniform sample of each lesson, with the values that the network gave it."""

    def before_lesson(self, network: Network) -> None:
        lessons = sum(name.endswith("/actions") for name in self.buffer)
        self.reservoir = [_unpacked(self.buffer, f"{lesson}/", network.inputs) for lesson in range(lessons)]
        self.networks: list[tuple[Network, Network]] = []  # trained and averaged, as each old lesson read its game

    def extra_loss(self, algorithm: QLearning) -> Tensor | float:
        """The loss of as many old decisions as the minibatch has new ones, all from one earlier lesson."""
        if not self.reservoir:
            return 0.0
        if not self.networks:
            self.networks = [
                (algorithm.network.for_game(old), algorithm.averaged.for_game(old)) for old in self.reservoir
            ]
        options = algorithm.options
        lesson = int(torch.randint(len(self.reservoir), (), generator=algorithm.generator))
        old = self.reservoir[lesson]
        network, averaged = self.networks[lesson]

        held, length = old["actions"].shape
        rows = torch.randint(held, (max(options.minibatch // length, 1),), generator=algorithm.generator)
        codes, actions, rewards, terminated, truncated, values = (old[name][rows] for name in PER_SEGMENT)
        segments = Segments(codes, actions.long(), rewards.float(), terminated, truncated)
        inputs = network.unpack(old, codes.flatten(0, 1))

        later = averaged(inputs).mean(1).unflatten(0, codes.shape[:2])
        decay, gap, cut = options.trace_decay, options.action_gap, options.trace_cut
        targets = q_targets(later, segments, segments.points, options.gamma, decay, gap, cut)
        heads = network(inputs).unflatten(0, codes.shape[:2])
        drift = (heads.mean(2) - values)[..., old["mask"] == 0].square().mean()
        replayed = q_loss(heads[:, :-1].flatten(0, 1), segments.actions.flatten(), targets.flatten())
        algorithm.log(clear_replay_loss=replayed, clear_drift=drift)
        return replayed + self.options.cloning * drift

    def after_lesson(self, algorithm: QLearning, replay: Replay, task: int) -> None:
        network = algorithm.averaged
        share = max(self.options.capacity // SEGMENT // (len(self.reservoir) + 1), 1)
        segments = replay.sample(share, SEGMENT, np.random.default_rng(algorithm.generator.initial_seed()))
        values = network(network.unpack(algorithm.fitted, segments.codes.flatten(0, 1))).mean(1)
        newest = {
            "codes": segments.codes,
            "actions": segments.actions.byte(),
            "rewards": algorithm.rewards(segments).half(),
            "terminated": segments.terminated,
            "truncated": segments.truncated,
            "values": values.unflatten(0, (share, -1)).half(),
        }
        # How this lesson read its codes, which a later lesson of its game may change.
        coding = {name: algorithm.fitted[name] for name in network.unpacking if name in algorithm.fitted}
        newest |= store_policy(coding | network.normalisation())
        for lesson, kept in enumerate([*self.reservoir, newest]):
            thinned = kept | {name: kept[name][:share].clone() for name in PER_SEGMENT}
            self.buffer |= {f"{lesson}/{name}": each for name, each in _packed(thinned).items()}


def _packed(lesson: Tensors) -> Tensors:
    """Most codes are zero, so a bit says which are not, and only those are stored."""
    used = lesson["codes"] != 0
    return lesson | {"codes": lesson["codes"][used], "used": torch.from_numpy(np.packbits(used.numpy(), axis=2))}


def _unpacked(buffer: Tensors, prefix: str, inputs: int) -> Tensors:
    lesson = {name.removeprefix(prefix): each for name, each in buffer.items() if name.startswith(prefix)}
    used = torch.from_numpy(np.unpackbits(lesson.pop("used").numpy(), axis=2, count=inputs)).bool()
    return lesson | {"codes": torch.zeros(used.shape, dtype=torch.int8).masked_scatter_(used, lesson["codes"])}
