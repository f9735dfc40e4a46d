"""Recycling dormant units (Sokar et al., 2023), and shrink-and-perturb (Ash and Adams, 2020)."""

import torch
from torch import Tensor

from dellcli import DellError
from dellcli.rl import Network, QLearning, Strategy, dormant, watching

LAST_SHARE = 0.9  # of the lesson, after which a new unit would have too little time to learn
KEEP, RENEW, ZERO = 0, 1, 2  # what becomes of a weight


class Redo(Strategy):
    """A dormant unit gets an untrained unit's incoming weights, bias and norm, and outgoing weights of zero.

    The authors' code zeroes the bias. Here each network says how a unit starts.
    """

    @torch.no_grad()
    def before_lesson(self, network: Network) -> None:
        if self.options.period and not network.hidden_layers():
            raise DellError(f"`redo` recycles hidden units, so {type(network).__name__} needs `hidden_layers`.")
        if network.lesson and (self.options.shrink < 1 or self.options.perturb):
            for weight, noise in zip(network.parameters(), _untrained(network).parameters(), strict=True):
                if weight.requires_grad:
                    weight.mul_(self.options.shrink).add_(noise, alpha=self.options.perturb)

    def after_step(self, algorithm: QLearning) -> None:
        if not self.options.period or algorithm.updates % self.options.period or algorithm.share > LAST_SHARE:
            return
        with watching(algorithm.network.hidden_layers()) as activities:
            algorithm.network(algorithm.minibatch.codes)
        units = {number: dormant(activity, self.options.threshold) for number, activity in activities.items()}
        recycled = sum(int(each.sum()) for each in units.values())
        algorithm.log(redo_recycled_units=recycled)
        if recycled:
            _recycle(algorithm, units)


def _recycle(algorithm: QLearning, units: dict[int, Tensor]) -> None:
    """The averaged network is the one that is stored, and would long keep a blend of the old unit and the new."""
    network = algorithm.network
    fresh = _untrained(network).parameters()
    fates = _fates(network, units)
    for weight, average, new, fate in zip(
        network.parameters(), algorithm.averaged.parameters(), fresh, fates, strict=True
    ):
        for each in (weight, average):
            each.copy_(torch.where(fate == RENEW, new, each).masked_fill(fate == ZERO, 0))
        if moments := algorithm.optimiser.state.get(weight):
            moments["exp_avg"].masked_fill_(fate != KEEP, 0)
            moments["exp_avg_sq"].masked_fill_(fate != KEEP, 0)


def _fates(network: Network, units: dict[int, Tensor]) -> list[Tensor]:
    """For each parameter. They are marked in a spare network, since a layer may declare views of its parameters."""
    spare = _untrained(network)
    for parameter in spare.parameters():
        parameter.fill_(KEEP)
    layers = spare.hidden_layers()
    for number, chosen in units.items():
        for incoming in layers[number].incoming:
            incoming[chosen] = RENEW
    for number, chosen in units.items():
        for outgoing in layers[number].outgoing:
            outgoing[:, chosen] = ZERO
    return list(spare.parameters())


def _untrained(network: Network) -> Network:
    untrained = type(network)(
        network.inputs, network.hidden, network.mask, network.options, network.lesson, network.look_ahead
    )
    return untrained.move_to(network.device)
