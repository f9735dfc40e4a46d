"""Updates in rounds, each of which may run beside the play."""

import copy
from concurrent.futures import Future, ThreadPoolExecutor

from dellcli.rl.qlearning.algorithm import QLearning
from dellcli.rl.qlearning.replay import Segments


class Rounds:
    """Each round is played by `acting`, the network as it was before that round's update.

    So the update can run on a thread of its own, and a seed gives the same result on any number of cores.
    """

    def __init__(self, algorithm: QLearning, background: bool) -> None:
        self.algorithm = algorithm
        self.acting = copy.deepcopy(algorithm.averaged)
        self._pool = ThreadPoolExecutor(1) if background else None
        self._running: Future[None] | None = None

    def begin(self, segments: Segments, share: float) -> None:
        self.wait()
        self.acting.load_state_dict(self.algorithm.network.state_dict())
        if self._pool:
            self._running = self._pool.submit(self._update, segments, share)
        else:
            self._update(segments, share)

    def wait(self) -> None:
        """Until the algorithm is at rest."""
        if self._running:
            self._running.result()
            self._running = None

    def _update(self, segments: Segments, share: float) -> None:
        self.algorithm.log(loss=self.algorithm.update(segments, share))
