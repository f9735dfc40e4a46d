"""Proximal policy optimisation (Schulman et al., 2017), for any network from inputs to logits and a value."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from dell_builtin.learners.player import Player
from dell_builtin.options import PpoOptions
from dellcli import DellError
from dellcli.interfaces import Actor, Json, Stream

REPORTS = 10
MASKED = -1e4  # the logit of an action that the game does not use


@dataclass(frozen=True)
class Rollout:
    """Flattened over time and environments. The inputs are kept, so an update never runs an encoder."""

    inputs: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor


def sample(logits: Tensor, generator: torch.Generator | None = None) -> Tensor:
    if not logits.isfinite().all():
        raise DellError("The policy's outputs are no longer finite. Try a lower learner.lr.")
    return torch.multinomial(logits.softmax(1).cpu(), 1, generator=generator)[:, 0]


def action_mask(actions: tuple[int, ...]) -> Tensor:
    """float (18,), to add to logits."""
    return torch.full((18,), MASKED).index_fill(0, torch.tensor(actions), 0)


def holding(logits: Stream, repeat: int, seed: int) -> Actor:
    """An actor that samples a decision every `repeat` steps, as in training."""
    generator, step = torch.Generator().manual_seed(seed), 0
    actions, began = np.zeros(0, int), np.zeros(1, bool)

    @torch.inference_mode()
    def act(frames: np.ndarray, reset: np.ndarray) -> np.ndarray:
        nonlocal actions, began, step
        began = began | reset
        if step % repeat == 0:
            actions = sample(logits(torch.from_numpy(frames), torch.from_numpy(began)), generator).numpy()
            began = np.zeros_like(reset)
        step += 1
        return actions.copy()

    return act


class Ppo:
    """`network` maps inputs to logits (N, 18) and values (N,). `observe` makes inputs from frames."""

    def __init__(
        self, network: nn.Module, optimiser: torch.optim.Optimizer, observe: Stream, options: PpoOptions
    ) -> None:
        self.network, self.optimiser, self.observe, self.options = network, optimiser, observe, options

    def train(self, player: Player, report: Callable[[Json], None]) -> None:
        """Spend all that is left of the budget."""
        total, rates = player.decisions_left, [group["lr"] for group in self.optimiser.param_groups]
        with torch.no_grad():
            self.inputs = self.observe(player.frames, torch.ones_like(player.reset))
        reports = 0
        while player.decisions_left:
            for group, rate in zip(self.optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * player.decisions_left / total
            rollout = self._collect(player, min(self.options.rollout, player.decisions_left))
            self._update(rollout)
            if (share := 1 - player.decisions_left / total) * REPORTS >= reports + 1:
                reports = int(share * REPORTS)
                report({"share": round(share, 3), **self._diagnose(rollout)})

    @torch.no_grad()
    def _collect(self, player: Player, length: int) -> Rollout:
        steps = []
        for _ in range(length):
            logits, values = self.network(self.inputs)
            actions = sample(logits)
            outcome = [each.to(logits.device) for each in (actions, *player.step(actions))]
            steps.append((self.inputs, logits, values, *outcome))
            self.inputs = self.observe(player.frames, player.reset)
        inputs, logits, values, actions, rewards, lost, cut = map(torch.stack, zip(*steps, strict=True))
        advantages = estimate_advantages(
            rewards,
            values,
            self.network(self.inputs)[1],
            lost,
            cut,
            self.options.gamma,
            self.options.gae_lambda,
        )
        log_probs = logits.log_softmax(2).gather(2, actions[..., None])[..., 0]
        return Rollout(*(each.flatten(0, 1) for each in (inputs, actions, log_probs, advantages, advantages + values)))

    def _update(self, rollout: Rollout) -> None:
        options, count = self.options, len(rollout.actions)
        advantages = (rollout.advantages - rollout.advantages.mean()) / (rollout.advantages.std() + options.noise_floor)
        for _ in range(options.epochs):
            for rows in torch.randperm(count).tensor_split(max(count // options.minibatch, 1)):
                logits, values = self.network(rollout.inputs[rows])
                log_probs = logits.log_softmax(1)
                ratio = (log_probs.gather(1, rollout.actions[rows, None])[:, 0] - rollout.log_probs[rows]).exp()
                clipped = ratio.clamp(1 - options.clip, 1 + options.clip)
                gain = torch.minimum(ratio * advantages[rows], clipped * advantages[rows]).mean()
                entropy = -(log_probs.exp() * log_probs).sum(1).mean()
                loss = -gain - options.entropy * entropy + (values - rollout.returns[rows]).square().mean() / 2
                if not loss.isfinite():
                    raise DellError("The learner's loss is no longer finite. Try a lower learner.lr.")
                self.optimiser.zero_grad()
                loss.backward()
                if options.max_gradient:
                    nn.utils.clip_grad_norm_(self.network.parameters(), options.max_gradient)
                self.optimiser.step()

    @torch.no_grad()
    def _diagnose(self, rollout: Rollout) -> Json:
        log_probs = self.network(rollout.inputs)[0].log_softmax(1)
        change = log_probs.gather(1, rollout.actions[:, None])[:, 0] - rollout.log_probs
        figures = {
            "entropy": -(log_probs.exp() * log_probs).sum(1).mean(),
            "kl": (change.expm1() - change).mean(),
            "clip_fraction": (change.expm1().abs() > self.options.clip).float().mean(),
            "explained_variance": 1 - rollout.advantages.var() / (rollout.returns.var() + 1e-8),
        }
        return {name: round(float(figure), 4) for name, figure in figures.items()}


def estimate_advantages(
    rewards: Tensor, values: Tensor, last: Tensor, lost: Tensor, cut: Tensor, gamma: float, decay: float
) -> Tensor:
    """Generalised advantage estimation over (T, N). Where time ran out, the state's own value stands in."""
    following = torch.where(cut, values, torch.cat([values[1:], last[None]]))
    advantages = rewards + gamma * following * ~lost - values
    carried = gamma * decay * ~(lost | cut)
    for step in reversed(range(len(rewards) - 1)):
        advantages[step] += carried[step] * advantages[step + 1]
    return advantages
