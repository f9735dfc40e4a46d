"""A plain pull towards the last weights: the control of Kirkpatrick et al. (2017)."""

from torch import Tensor
from torch.nn.utils import parameters_to_vector

from dellcli.rl import Network, QLearning, Strategy


class L2(Strategy):
    """EWC with one importance for all weights. The anchor is the stored network, so it stores nothing of its own."""

    def before_lesson(self, network: Network) -> None:
        self.anchor = parameters_to_vector(network.parameters()).detach()

    def extra_loss(self, algorithm: QLearning) -> Tensor | float:
        if algorithm.network.lesson == 0:
            return 0.0
        moved = parameters_to_vector(algorithm.network.parameters()) - self.anchor
        penalty = self.options.strength / 2 * moved.dot(moved)
        algorithm.log(l2_penalty=penalty)
        return penalty
