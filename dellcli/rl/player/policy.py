"""What the tensors of a stored Q-policy say about how it is played. They may be torch's or NumPy's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from dellcli.errors import DellError

# The names of the tensors that are not the network's weights.
CALIBRATION = "encoder."  # starts those of the encoder
NETWORK = "network/"  # with the network's name, it holds the network's version
HOLD = "hold"
AT_RANDOM = "at_random"
MEAN = "mean"
LOOK_AHEAD = "look_ahead"


class Coding(NamedTuple):
    """How a game's inputs become codes. A lesson fits this before there is a policy."""

    mean: Any  # of dense inputs. Sparse ones have None, since they keep their zeros
    look_ahead: int  # the codes for each direction of the stick, or 0 if nothing looks ahead

    @classmethod
    def read(cls, fitted: Mapping[str, Any]) -> Self:
        return cls(fitted.get(MEAN), int(fitted.get(LOOK_AHEAD, 0)))


@dataclass(frozen=True, kw_only=True)
class Policy:
    actions: tuple[int, ...]  # those that its game uses
    network: str
    network_version: int
    hold: int  # the decisions for which each choice is kept
    escapes_stalls: bool
    at_random: bool  # whether random play takes its place, because that did better

    @classmethod
    def read(cls, tensors: Mapping[str, Any]) -> Self:
        """The earliest policies name no network and no hold. They are of `mlp`, and ignore stalls."""
        named = {key.removeprefix(NETWORK): int(tensors[key]) for key in tensors if key.startswith(NETWORK)}
        network, version = next(iter(named.items()), ("mlp", 1))
        return cls(
            actions=tuple(np.flatnonzero(tensors["mask"] == 0).tolist()),
            network=network,
            network_version=version,
            hold=int(tensors.get(HOLD, 1)),
            escapes_stalls=HOLD in tensors,
            at_random=AT_RANDOM in tensors,
        )

    def check_network(self, name: str, version: int) -> None:
        if (self.network, self.network_version) != (name, version):
            raise DellError(
                f"The policy was learned by version {self.network_version} of the network '{self.network}', "
                f"and cannot be read by version {version} of '{name}'."
            )


def calibration_in(tensors: Mapping[str, Any]) -> dict[str, Any]:
    """The encoder's own tensors, under the names that it gave them."""
    return {name.removeprefix(CALIBRATION): each for name, each in tensors.items() if name.startswith(CALIBRATION)}
