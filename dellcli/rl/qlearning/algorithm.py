"""Peng's Q(lambda) from replay (Peng and Williams, 1996), with advantage learning (Baird, 1995)."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dellcli.errors import DellError
from dellcli.interfaces import Tensors
from dellcli.rl.networks.network import Network
from dellcli.rl.options import ReplayOptions
from dellcli.rl.qlearning.adamw import AdamW
from dellcli.rl.qlearning.replay import Replay, Segments
from dellcli.rl.qlearning.schedule import LessonSchedule

LARGEST_REWARD = 4.0  # in average rewards


class Minibatch(NamedTuple):
    """N decisions from the replay."""

    codes: Any  # as the network takes them
    actions: Tensor  # (N,)
    targets: Tensor  # (N,)
    values: Tensor  # (N, heads, 18), from the network that is being trained


class Strategy:
    """One idea about remembering or about plasticity. Several can be listed together, and none sees another.

    Only tensors in `memory`, which counts towards MS, and in `buffer`, which counts towards BS, outlast a lesson.
    In a lesson `memory` lies with the weights, on `network.device`. The buffer and the replay stay on the processor.
    """

    keeps_weights = False  # if so, it stores the network's weights itself, and gives them back in `before_play`

    def __init__(self, options: Any = None) -> None:
        self.options = options
        self.memory: dict[str, Tensors] = {}  # groups, under any names
        self.buffer: Tensors = {}

    def before_lesson(self, network: Network) -> None:
        """The network has the weights that the last lesson left. They may be changed, and its layers may not."""

    def extra_loss(self, algorithm: "QLearning") -> Tensor | float:
        """A term to add to the loss of `algorithm.minibatch`."""
        return 0.0

    def after_step(self, algorithm: "QLearning") -> None:
        """After each step of the optimiser. It may change the weights, and needs no `torch.no_grad`."""

    def after_lesson(self, algorithm: "QLearning", replay: Replay, task: int) -> None:
        """Store what is to be kept. The lesson's replay is dropped after this."""

    def before_play(self, network: Network, task: int) -> None:
        """Change the weights with which a task is played."""

    def play_groups(self, task: int) -> list[str]:
        """The groups of `memory` that `before_play` reads. While they stand, the task's scores are reused."""
        return [] if type(self).before_play is Strategy.before_play else list(self.memory)


class QLearning:
    """The update rule of `ReplayLearner` alone. `strategy` is one strategy or a list.

    Trains `network`. Its moving average, `averaged`, gives the targets and is the policy to store.

    `warm` says that the network has already learned a game like this one. `task` is the agent's number for the game.
    """

    minibatch: Minibatch  # the one that is being learned from

    def __init__(
        self,
        network: Network,
        options: ReplayOptions,
        fitted: Tensors,
        seed: int,
        strategy: Strategy | Sequence[Strategy] | None = None,
        warm: bool = False,
        task: int = 0,
    ) -> None:
        self.network = network
        self.averaged = copy.deepcopy(network).requires_grad_(False).eval()
        self.options = options
        self.fitted = fitted
        self.strategies = [strategy] if isinstance(strategy, Strategy) else list(strategy or ())
        self.warm = warm
        self.task = task
        self.schedule = LessonSchedule(options)  # a trainer gives it its own
        self.optimiser = AdamW(network, options.damping)
        self.generator = torch.Generator().manual_seed(seed)  # its own, since an update may run beside the play
        self._share = 0.0
        self.updates = 0  # steps of the optimiser so far
        self._logged: defaultdict[str, list[float]] = defaultdict(list)
        self._reward_sum = 0.0
        self._reward_count = 0

    @property
    def share(self) -> float:
        """Of the budget, that is spent. The lessons that this one goes on from count as part of it."""
        return min(self._share, 1)

    def log(self, **figures: Tensor | float) -> None:
        """The report gets each figure's mean over a tenth of the lesson, with the steps at which that ended."""
        for name, figure in figures.items():
            self._logged[name].append(float(figure.detach() if isinstance(figure, Tensor) else figure))

    def take_log(self) -> dict[str, float]:
        means = {name: fmean(figures) for name, figures in self._logged.items()}
        self._logged.clear()
        return means

    @torch.enable_grad()
    def update(self, segments: Segments, share: float) -> float:
        """One pass over the segments, when `share` of the budget is spent. Returns the mean loss."""
        self._share = share
        self.optimiser.measure_floors()
        codes = self.network.placed(self.network.unpack(self.fitted, segments.codes.flatten(0, 1)))
        targets = self._targets(codes, segments)
        # A segment's last state only gives a target: no decision was made in it.
        states = torch.arange(segments.codes.shape[:2].numel()).view(len(targets), -1)[:, :-1]
        order = torch.randperm(targets.numel(), generator=self.generator)
        losses = [
            self._step(codes[states.take(rows)], segments.actions.take(rows), targets.take(rows))
            for rows in order.tensor_split(max(len(order) // self.options.minibatch, 1))
        ]
        self._average(min(self.schedule.averaging(share) * len(order), 1))
        return fmean(losses)

    def rewards(self, segments: Segments) -> Tensor:
        """Sizes count on a squashed scale, on which the game's average reward is 1."""
        sizes = segments.points.abs().pow(self.options.reward_power) * (segments.points != 0)
        self._reward_sum += float(sizes.sum())
        self._reward_count += int(sizes.count_nonzero())
        unit = self._reward_sum / self._reward_count if self._reward_count else 1
        gained = segments.points.sign() * (sizes / unit).clamp(max=LARGEST_REWARD)
        return gained - self.options.death_penalty * segments.terminated

    def _learning_rate(self) -> float:
        """A warm network's rises over the whole lesson, or a small replay would undo it."""
        most = self.options.lr * (self.share if self.warm else 1)
        return self.network.lr_scale * min(self.schedule.learning_rate(self._share), most)

    @torch.no_grad()
    def _targets(self, codes: Any, segments: Segments) -> Tensor:
        values = self.averaged(codes).mean(1).unflatten(0, segments.codes.shape[:2])
        gamma = self.options.gamma if self.warm else self.schedule.discount(self._share)
        decay, gap, cut = self.options.trace_decay, self.options.action_gap, self.options.trace_cut
        return q_targets(values, segments, self.rewards(segments), gamma, decay, gap, cut)

    def _step(self, codes: Any, actions: Tensor, targets: Tensor) -> float:
        self.minibatch = Minibatch(codes, actions, targets, self.network(codes))
        loss = q_loss(self.minibatch.values, actions, targets)
        for strategy in self.strategies:
            loss = loss + strategy.extra_loss(self)
        if not loss.isfinite():
            raise DellError("The learner's loss is no longer finite. Try a lower learner.lr.")
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step(self._learning_rate(), self.schedule.weight_decay(self._share))
        self.updates += 1
        with torch.no_grad():
            for strategy in self.strategies:
                strategy.after_step(self)
        return loss.item()

    @torch.no_grad()
    def _average(self, rate: float) -> None:
        for averaged, trained in zip(self.averaged.parameters(), self.network.parameters(), strict=True):
            averaged.lerp_(trained, rate)
        for kept, current in zip(self.averaged.buffers(), self.network.buffers(), strict=True):
            kept.copy_(current)


def q_loss(heads: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
    """The loss of Q-learning.

    Of a network's values, (N, heads, 18), for the (N,) actions taken and their (N,) targets.
    """
    chosen = heads[torch.arange(len(heads)), :, actions]
    return F.smooth_l1_loss(chosen, targets[:, None].expand_as(chosen), beta=2.0)


def q_targets(
    values: Tensor, segments: Segments, rewards: Tensor, gamma: float, decay: float, gap: float, cut: float = 0
) -> Tensor:
    """The targets of Q(lambda), for some segments of a replay.

    (K, T) from action values (K, T + 1, 18). Where time ran out, the state's own value stands in.

    With a `cut`, the trace fades to 1/e behind an action that is worse than the best by that much.
    """
    best = values.amax(2)
    regret = best[:, :-1] - values[:, :-1].gather(2, segments.actions[..., None])[..., 0]
    trace = decay * torch.exp(-regret.roll(-1, 1) / cut) if cut else decay
    carried = (gamma * trace * ~(segments.terminated | segments.truncated)).numpy()
    following = torch.where(segments.truncated, best[:, :-1], (1 - trace) * best[:, 1:])
    returns = (rewards + gamma * following * ~segments.terminated).numpy()
    later = best[:, -1].numpy()
    for step in reversed(range(returns.shape[1])):
        later = returns[:, step] = returns[:, step] + carried[:, step] * later
    return torch.from_numpy(returns) - gap * regret
