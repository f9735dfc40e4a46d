"""What a lesson fits to its game before it learns: the perception, and the coding of its inputs."""

import torch
from torch import Tensor

from dellcli.interfaces import Tensors
from dellcli.rl.inputs.perception import Perception
from dellcli.rl.networks.network import Network
from dellcli.rl.player.policy import MEAN
from dellcli.rl.policy import load_policy
from dellcli.rl.rollout import Play


def fit_to_game(
    perception: Perception, network: type[Network], play: Play, earlier: Tensors | None
) -> tuple[Tensors, Tensor]:
    """What to store beside the network, and the codes of all frames but the first, (T - 1, N, codes)."""
    return with_coding(network, play, *perception.fit(play, earlier), earlier)


def with_coding(
    network: type[Network], play: Play, fitted: Tensors, inputs: Tensor, earlier: Tensors | None
) -> tuple[Tensors, Tensor]:
    flat = inputs.flatten(0, 1)
    actions = play.actions[1:].flatten()
    coding = network.fit_coding(fitted, flat, actions)
    if (
        earlier
        and fitted
        and all(name in earlier and each.equal(earlier[name].to(each)) for name, each in fitted.items())
    ):
        # The inputs mean what they did, so the earlier network must get them on the same scale.
        coding = {name: earlier[name].float() for name in {*coding, MEAN} if name in earlier}
    fitted |= coding
    return fitted, network.encode(fitted, flat, actions).unflatten(0, inputs.shape[:2])


def read_as_before(
    perception: Perception, network: type[Network], play: Play, earlier: Tensors | None
) -> tuple[Tensors, Tensor]:
    """As `fit_to_game`, for the very game that `earlier` was fitted to."""
    assert earlier is not None
    fitted = load_policy(earlier, "cpu")
    inputs = list(perception.replayed(perception.stream(fitted), play))[1:]
    codes = network.encode(fitted, torch.cat(inputs), play.actions[1:].flatten())
    return fitted, codes.unflatten(0, (len(inputs), -1))
