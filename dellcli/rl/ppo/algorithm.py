"""Proximal policy optimisation (Schulman et al., 2017), for any network from inputs to logits and a value."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from dellcli.errors import DellError
from dellcli.interfaces import Json, Stream
from dellcli.rl.actions import sample
from dellcli.rl.options import PpoOptions
from dellcli.rl.rollout import Rollout

REPORTS = 10


@dataclass(frozen=True)
class Batch:
    """A minibatch of PPO.

    Flattened over time and environments. The inputs are kept, so an update never runs an encoder.
    """

    inputs: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor

    def __getitem__(self, rows: Tensor) -> "Batch":
        return Batch(*(column[rows] for column in vars(self).values()))


ExtraLoss = Callable[[Batch, Tensor, Tensor], Tensor | float]
"""A minibatch, and the network's logits (N, 18) and values (N,) for it -> a term to add to the loss."""


class Ppo:
    """The algorithm PPO alone, for any network. `train` spends a rollout's budget.

    `network` maps inputs to logits (N, 18) and values (N,). `observe` makes inputs from frames.
    """

    def __init__(
        self,
        network: nn.Module,
        optimiser: torch.optim.Optimizer,
        observe: Stream,
        options: PpoOptions,
        extra_loss: ExtraLoss | None = None,
    ) -> None:
        self.network, self.optimiser, self.observe, self.options = network, optimiser, observe, options
        self.extra_loss = extra_loss

    def train(self, rollout: Rollout, report: Callable[[Json], None]) -> None:
        """Spend all that is left of the budget."""
        total, rates = rollout.decisions_left, [group["lr"] for group in self.optimiser.param_groups]
        with torch.no_grad():
            self.inputs = self.observe(rollout.frames, torch.ones_like(rollout.reset))
        reports = 0
        while rollout.decisions_left:
            for group, rate in zip(self.optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * rollout.decisions_left / total
            batch = self._collect(rollout, min(self.options.rollout, rollout.decisions_left))
            self._update(batch)
            if (share := 1 - rollout.decisions_left / total) * REPORTS >= reports + 1:
                reports = int(share * REPORTS)
                report({"share": round(share, 3), **self._diagnose(batch)})

    @torch.no_grad()
    def _collect(self, rollout: Rollout, length: int) -> Batch:
        steps = []
        for _ in range(length):
            logits, values = self.network(self.inputs)
            actions = sample(logits)
            outcome = [each.to(logits.device) for each in (actions, *rollout.step(actions))]
            steps.append((self.inputs, logits, values, *outcome))
            self.inputs = self.observe(rollout.frames, rollout.reset)
        inputs, logits, values, actions, rewards, terminated, truncated = map(torch.stack, zip(*steps, strict=True))
        advantages = estimate_advantages(
            rewards,
            values,
            self.network(self.inputs)[1],
            terminated,
            truncated,
            self.options.gamma,
            self.options.gae_lambda,
        )
        log_probs = logits.log_softmax(2).gather(2, actions[..., None])[..., 0]
        return Batch(*(each.flatten(0, 1) for each in (inputs, actions, log_probs, advantages, advantages + values)))

    def _update(self, batch: Batch) -> None:
        options, count = self.options, len(batch.actions)
        deviation = batch.advantages.std() if count > 1 else 0  # the budget may leave a last rollout of one decision
        advantages = (batch.advantages - batch.advantages.mean()) / (deviation + options.noise_floor)
        batch = dataclasses.replace(batch, advantages=advantages)
        for _ in range(options.epochs):
            for rows in torch.randperm(count).tensor_split(max(count // options.minibatch, 1)):
                loss = self._loss(batch[rows])
                if not loss.isfinite():
                    raise DellError("The learner's loss is no longer finite. Try a lower learner.lr.")
                self.optimiser.zero_grad()
                loss.backward()
                if options.max_gradient:
                    nn.utils.clip_grad_norm_(self.network.parameters(), options.max_gradient)
                self.optimiser.step()

    def _loss(self, batch: Batch) -> Tensor:
        logits, values = self.network(batch.inputs)
        log_probs = logits.log_softmax(1)
        ratio = (log_probs.gather(1, batch.actions[:, None])[:, 0] - batch.log_probs).exp()
        clipped = ratio.clamp(1 - self.options.clip, 1 + self.options.clip)
        gain = torch.minimum(ratio * batch.advantages, clipped * batch.advantages).mean()
        entropy = -(log_probs.exp() * log_probs).sum(1).mean()
        loss = -gain - self.options.entropy * entropy + (values - batch.returns).square().mean() / 2
        return loss + self.extra_loss(batch, logits, values) if self.extra_loss else loss

    @torch.no_grad()
    def _diagnose(self, batch: Batch) -> Json:
        log_probs = self.network(batch.inputs)[0].log_softmax(1)
        change = log_probs.gather(1, batch.actions[:, None])[:, 0] - batch.log_probs
        figures = {
            "entropy": -(log_probs.exp() * log_probs).sum(1).mean(),
            "kl": (change.expm1() - change).mean(),
            "clip_fraction": (change.expm1().abs() > self.options.clip).float().mean(),
            "explained_variance": 1 - batch.advantages.var(correction=0) / (batch.returns.var(correction=0) + 1e-8),
        }
        return {name: round(float(figure), 4) for name, figure in figures.items()}


def estimate_advantages(
    rewards: Tensor, values: Tensor, last: Tensor, terminated: Tensor, truncated: Tensor, gamma: float, decay: float
) -> Tensor:
    """Generalised advantage estimation over (T, N). Where time ran out, the state's own value stands in."""
    following = torch.where(truncated, values, torch.cat([values[1:], last[None]]))
    advantages = rewards + gamma * following * ~terminated - values
    carried = gamma * decay * ~(terminated | truncated)
    for step in reversed(range(len(rewards) - 1)):
        advantages[step] += carried[step] * advantages[step + 1]
    return advantages
