"""AdamW (Loshchilov and Hutter, 2019), with smaller steps for the inputs that are seldom in use.

Its weight decay pulls towards zero, or towards an anchor. It calls torch's own step. `torch.optim.AdamW` would also
import torch's compiler, which takes 150 MB and a second.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from dellcli.rl.networks.network import Network

BETAS = 0.9, 0.999
EPSILON = 1e-5


class AdamW:
    def __init__(self, network: Network, damping: float) -> None:
        networks = (each for each in network.modules() if isinstance(each, Network))
        self._sparse = [each.get_parameter(name) for each in networks for name in each.sparse_layers]
        self._dense = [each for each in network.parameters() if not any(each is other for other in self._sparse)]
        self._damping = damping
        self._floors = [0.0] * len(self._sparse)
        self.anchor: dict[Tensor, Tensor] = {}
        self.state: dict[Tensor, dict[str, Tensor]] = {}  # under torch's names, for each weight that has had a step

    def set_anchor(self) -> None:
        """From now on the weights decay towards their present values."""
        self.anchor = {weight: weight.detach().clone() for weight in (*self._dense, *self._sparse)}

    def measure_floors(self) -> None:
        """Adam gives an input that is seldom in use as large a step as any, unless its divisor has a floor."""
        for number, weight in enumerate(self._sparse):
            if state := self.state.get(weight):
                mean_square = float(state["exp_avg_sq"].mean()) / (1 - BETAS[1] ** float(state["step"]))
                self._floors[number] = self._damping * mean_square**0.5

    def zero_grad(self) -> None:
        for weight in (*self._dense, *self._sparse):
            weight.grad = None

    @torch.no_grad()
    def step(self, lr: float, weight_decay: float) -> None:
        self._step(self._dense, lr, weight_decay, EPSILON)
        for weight, floor in zip(self._sparse, self._floors, strict=True):
            self._step([weight], lr, weight_decay, EPSILON + floor)

    def _step(self, weights: Sequence[Tensor], lr: float, weight_decay: float, epsilon: float) -> None:
        gradients = {weight: weight.grad for weight in weights if weight.grad is not None}
        states = [self._state_of(weight) for weight in gradients]
        adamw(
            params=list(gradients),
            grads=list(gradients.values()),
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            fused=True,
            amsgrad=False,
            beta1=BETAS[0],
            beta2=BETAS[1],
            lr=lr,
            weight_decay=weight_decay,
            eps=epsilon,
            maximize=False,
        )
        for weight in gradients if self.anchor else ():
            weight.add_(self.anchor[weight], alpha=lr * weight_decay)

    def _state_of(self, weight: Tensor) -> dict[str, Tensor]:
        if weight not in self.state:
            moments = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
            self.state[weight] = moments | {"step": weight.new_zeros(())}
        return self.state[weight]
