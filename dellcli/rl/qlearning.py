"""Peng's Q(lambda) from replay (Peng and Williams, 1996), with advantage learning (Baird, 1995)."""

import copy

import torch
from torch import Tensor
from torch.nn import functional as F

from dellcli.errors import DellError
from dellcli.interfaces import Tensors
from dellcli.rl.coding import unpack
from dellcli.rl.options import ReplayOptions
from dellcli.rl.qnetwork import QNetwork
from dellcli.rl.replay import Segments

AVERAGING = 0.02 / 256  # of the way from the averaged network to the trained one, for each decision replayed
LARGEST_REWARD = 4.0  # in average rewards


class Strategy:
    """What a continual method changes in the update. Both calls come once for each minibatch."""

    def extra_loss(self, algorithm: "QLearning") -> Tensor | float:
        return 0.0

    def after_step(self, algorithm: "QLearning") -> None:
        """It may change the weights, and needs no `torch.no_grad`."""


class QLearning:
    """Trains `network`. Its moving average, `averaged`, gives the targets and is the policy to store.

    `warm` says that the network has already learned a game like this one.
    """

    def __init__(
        self,
        network: QNetwork,
        options: ReplayOptions,
        fitted: Tensors,
        seed: int,
        strategy: Strategy | None = None,
        warm: bool = False,
    ) -> None:
        self.network, self.options, self.fitted, self.strategy = network, options, fitted, strategy or Strategy()
        self.averaged = copy.deepcopy(network).requires_grad_(False)
        self.optimiser = torch.optim.AdamW(
            network.parameters(), options.lr, weight_decay=options.weight_decay, eps=1e-5, fused=True
        )
        self.generator = torch.Generator().manual_seed(seed)  # its own, since an update may run beside the play
        self.warm, self.share = warm, 0.0  # the share of the budget that is spent
        self.reward_sum, self.reward_count = 0.0, 0

    def update(self, segments: Segments, share: float) -> float:
        """One pass over the segments, when `share` of the budget is spent. Returns the mean loss."""
        options, (count, length), losses = self.options, segments.actions.shape, []
        self.share, codes = share, unpack(self.fitted, segments.codes.flatten(0, 1))
        with torch.no_grad():
            values = self.averaged(codes).mean(1).view(count, length + 1, -1)
            grown = 1 if self.warm else min(2 * share, 1)
            horizon = (1 - options.first_gamma) * ((1 - options.gamma) / (1 - options.first_gamma)) ** grown
            rewards = self.rewards(segments)
            targets = q_targets(values, segments, rewards, 1 - horizon, options.trace_decay, options.action_gap)
        rising = share if self.warm else 1  # a small replay would undo what a warm network knows
        self.optimiser.param_groups[0]["lr"] = options.lr * min(rising, 1, 0.2 + 1.6 * (1 - share))
        order = torch.randperm(count * length, generator=self.generator)
        for rows in order.tensor_split(max(len(order) // options.minibatch, 1)):
            loss = q_loss(self.network(codes[rows + rows // length]), segments.actions.take(rows), targets.take(rows))
            loss = loss + self.strategy.extra_loss(self)
            if not loss.isfinite():
                raise DellError("The learner's loss is no longer finite. Try a lower learner.lr.")
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            with torch.no_grad():
                self.strategy.after_step(self)
            losses.append(loss.item())
        with torch.no_grad():
            for averaged, trained in zip(self.averaged.parameters(), self.network.parameters(), strict=True):
                averaged.lerp_(trained, min(AVERAGING * len(order), 1))
        return sum(losses) / len(losses)

    def rewards(self, segments: Segments) -> Tensor:
        """Sizes count on a squashed scale, on which the game's average reward is 1."""
        sizes = segments.points.abs().pow(self.options.reward_power) * (segments.points != 0)
        self.reward_sum += float(sizes.sum())
        self.reward_count += int(sizes.count_nonzero())
        unit = self.reward_sum / self.reward_count if self.reward_count else 1
        gained = segments.points.sign() * (sizes / unit).clamp(max=LARGEST_REWARD)
        return gained - self.options.death_penalty * segments.lost


def q_loss(heads: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
    """Of a network's values, (N, HEADS, 18), for the (N,) actions taken and their (N,) targets."""
    chosen = heads[torch.arange(len(heads)), :, actions]
    return F.smooth_l1_loss(chosen, targets[:, None].expand_as(chosen), beta=2.0)


def q_targets(values: Tensor, segments: Segments, rewards: Tensor, gamma: float, decay: float, gap: float) -> Tensor:
    """(K, T) from action values (K, T + 1, 18). Where time ran out, the state's own value stands in."""
    best = values.amax(2)
    carried = (gamma * decay * ~(segments.lost | segments.cut)).numpy()
    following = torch.where(segments.cut, best[:, :-1], (1 - decay) * best[:, 1:])
    returns = (rewards + gamma * following * ~segments.lost).numpy()
    later = best[:, -1].numpy()
    for step in reversed(range(returns.shape[1])):
        later = returns[:, step] = returns[:, step] + carried[:, step] * later
    regret = best[:, :-1] - values[:, :-1].gather(2, segments.actions[..., None])[..., 0]
    return torch.from_numpy(returns) - gap * regret
