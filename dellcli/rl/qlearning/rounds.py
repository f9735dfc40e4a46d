"""Updates in rounds, each of which may run beside the play."""

import copy
from concurrent.futures import Future, ThreadPoolExecutor

from dellcli.rl.networks.network import NetworkKind
from dellcli.rl.qlearning.algorithm import QLearning
from dellcli.rl.qlearning.explorer import Behaviour
from dellcli.rl.qlearning.replay import Segments


class Rounds:
    """A round is played with the weights that the network had as the round before it began.

    So its update can run on a thread of its own, a worker can go straight on to the next round, and a seed gives the
    same result on any number of cores.
    """

    present: Behaviour
    following: Behaviour | None = None

    def __init__(self, algorithm: QLearning, kind: NetworkKind, background: bool) -> None:
        self.algorithm = algorithm
        self._kind = kind
        self._pool = ThreadPoolExecutor(1) if background else None
        self._running: Future[None] | None = None

    def begin(self, segments: Segments, share: float, epsilon: float) -> None:
        latest = self._behaviour(epsilon)
        self.present = self.following or latest
        self.following = latest
        if self._pool:
            self._running = self._pool.submit(self._update, segments, share)
        else:
            self._update(segments, share)

    def catch_up(self) -> None:
        """Play by the network as it is now, since its inputs have changed their meaning."""
        self.present = self.following = self._behaviour(self.present.epsilon)

    def wait(self) -> None:
        """Until the algorithm is at rest."""
        if self._running:
            self._running.result()
            self._running = None

    def _behaviour(self, epsilon: float) -> Behaviour:
        self.wait()
        network = self.algorithm.network
        if not self._kind.is_portable:  # a fast pass is a copy already
            network = copy.deepcopy(self.algorithm.averaged)
            network.load_state_dict(self.algorithm.network.state_dict())
        return Behaviour(self._kind.values_of_codes(network, self.algorithm.fitted), epsilon)

    def _update(self, segments: Segments, share: float) -> None:
        self.algorithm.log(loss=self.algorithm.update(segments, share))
