"""Hidden units: how a network declares them, and how they are watched."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor, nn


class HiddenLayer(NamedTuple):
    """A layer of units. Its tensors are the network's own parameters, or views of them."""

    activation: nn.Module  # it gives the units' activity, once in each pass
    incoming: Sequence[Tensor]  # (units, ...) each: the weights, biases and norms that make a unit's activity
    outgoing: Sequence[Tensor]  # (any, units, ...) each: the weights that read it

    @property
    def units(self) -> int:
        return len(self.incoming[0])


def units_last(activity: Tensor) -> Tensor:
    """The units of a convolution, (N, channels, H, W), are its channels. Any other layer has them last already."""
    return activity.movedim(1, -1) if activity.dim() == 4 else activity


@contextmanager
def watching(layers: Sequence[HiddenLayer], added: Sequence[Tensor] = ()) -> Iterator[dict[int, Tensor]]:
    """Record the activity of hidden layers.

    A pass within this fills in each layer's activity, with the units last, under the layer's number.

    `added` may hold a tensor for each layer, in that same form, to add to what the layer passes on.
    """
    activities: dict[int, Tensor] = {}

    def note(number: int, module: nn.Module, inputs: Any, activity: Tensor) -> Tensor:
        activities[number] = units_last(activity)
        if not added:
            return activity
        return activity + (added[number].movedim(-1, 1) if activity.dim() == 4 else added[number])

    with ExitStack() as hooks:
        for number, layer in enumerate(layers):
            hooks.enter_context(layer.activation.register_forward_hook(partial(note, number)))
        yield activities


def dormant(activity: Tensor, threshold: float) -> Tensor:
    """Which units are dormant.

    (..., units) -> bool (units,): those with at most `threshold` of the mean activity (Sokar et al., 2023).
    """
    means = activity.abs().flatten(0, -2).mean(0)
    return means <= threshold * means.mean()
