"""A lesson as a loop over a trainer."""

from dellcli.interfaces import LearnRequest
from dellcli.rl.inputs.perception import Perception
from dellcli.rl.networks.lookahead import LookAheadNetwork
from dellcli.rl.networks.network import NetworkKind
from dellcli.rl.options import ReplayOptions
from dellcli.rl.qlearning.algorithm import QLearning
from dellcli.rl.qlearning.trainer import Trainer

DEFAULT_NETWORK = NetworkKind("look-ahead", LookAheadNetwork)


class Collector:
    """A lesson as a loop over a `Trainer`. `train` spends what the warm-up leaves of the budget.

    Making one plays the warm-up. That gives `fitted`, a `replay`, and an untrained `network` that suits the game.
    """

    def __init__(
        self,
        request: LearnRequest,
        options: ReplayOptions,
        perception: Perception,
        kind: NetworkKind = DEFAULT_NETWORK,
        lesson: int = 0,
    ) -> None:
        self.env = request.env
        self.trainer = Trainer(
            options,
            perception,
            kind,
            actions=request.actions,
            envs=self.env.num_envs,
            budget=request.budget,
            seed=request.seed,
            initial=request.initial,
            lesson=lesson,
            progress=request.progress,
            threads=request.threads,
        )
        self._frames, _ = self.env.reset()
        while not self.trainer.warmed_up:
            self._step()
        self.fitted = self.trainer.fitted
        self.replay = self.trainer.replay
        self.network = self.trainer.network

    def train(self, algorithm: QLearning) -> None:
        """Spend the rest of the budget."""
        self.trainer.start(algorithm)
        while not self.trainer.done and not self.trainer.finish_in_workers(self.env):
            self._step()
        self.trainer.report()

    def _step(self) -> None:
        self._frames, rewards, terminated, truncated, info = self.env.step(self.trainer.act(self._frames))
        self.trainer.observe(rewards, terminated, truncated, info["lives"])
        self.trainer.see(self._frames)
