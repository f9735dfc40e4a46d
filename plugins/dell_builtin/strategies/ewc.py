"""Elastic weight consolidation (Kirkpatrick et al., 2017), and its online form (Schwarz et al., 2018)."""

from torch import Tensor
from torch.nn.utils import parameters_to_vector

from dell_builtin.strategies.fisher import action_values, as_vector, by_name, fisher_diagonal
from dellcli.rl import Network, QLearning, Replay, Strategy


class Ewc(Strategy):
    """A sum of quadratic penalties is itself one, so one importance and one anchor stand for all earlier lessons."""

    def before_lesson(self, network: Network) -> None:
        """Weights that the network has just grown have no importance."""
        self.importance = as_vector(self.memory.get("importance", {}), network)
        self.anchor = as_vector(dict(network.named_parameters()) | self.memory.get("anchor", {}), network).detach()

    def extra_loss(self, algorithm: QLearning) -> Tensor | float:
        if not self.memory:
            return 0.0
        moved = parameters_to_vector(algorithm.network.parameters()) - self.anchor
        penalty = self.options.strength / 2 * (self.importance * moved).dot(moved)
        algorithm.log(ewc_penalty=penalty)
        return penalty

    def after_lesson(self, algorithm: QLearning, replay: Replay, task: int) -> None:
        network = algorithm.averaged
        fisher = fisher_diagonal(network, action_values, algorithm, replay, self.options.samples)
        if self.options.online:
            importance = self.options.fading * self.importance + fisher
        else:
            importance = self.importance + fisher
            weights = parameters_to_vector(network.parameters())
            anchor = weights.lerp(self.anchor, (self.importance / importance).nan_to_num())
            self.memory["anchor"] = by_name(anchor.half(), network)
        # Importances span many orders of magnitude, which bfloat16 holds and float16 does not.
        self.memory["importance"] = by_name(importance.bfloat16(), network)
