"""From a stored policy and frames to actions."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dellcli.errors import DellError
from dellcli.rl.player.exploration import Exploration
from dellcli.rl.player.inputs import Inputs, in_two_steps, note_actions
from dellcli.rl.player.mlp import Arrays
from dellcli.rl.player.policy import Coding, Policy, calibration_in
from dellcli.rl.player.stalls import STALL_EPSILON, Stalls

Values = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""A network's inputs, and the (N,) actions that led to them -> action values, (N, 18)."""

PLAY_EPSILON = 0.005  # the share of random decisions, lest a policy that never fires wait for ever


class Shard(NamedTuple):
    """Which of the environments that play on one seed are a player's own."""

    first: int
    among: int


class Player:
    """The actor of a stored Q-network, for one vector of environments.

    It holds each decision for `repeat` steps, as in the lesson.
    """

    def __init__(self, policy: Arrays, inputs: Inputs, values: Values, repeat: int, seed: int) -> None:
        self.policy = Policy.read(policy)
        self.inputs = in_two_steps(inputs)
        self.values = values
        self.repeat = repeat
        self.seed = seed
        self.shard: Shard | None = None  # if it plays only some of its seed's environments
        self.legal = np.array(self.policy.actions)
        self.stalls = Stalls() if self.policy.escapes_stalls else None
        self.explorations: dict[int, Exploration] = {}  # of each environment that has stalled
        self.rng = np.random.default_rng(seed)
        self.steps = 0
        self.actions = np.zeros(1, np.int64)
        self.began = np.zeros(1, bool)  # whether an episode has opened since the last decision

    def __call__(self, frames: np.ndarray, reset: np.ndarray) -> np.ndarray:
        return self.read(self.restore(frames), reset)

    @property
    def trouble(self) -> str | None:
        return self.inputs.trouble

    @property
    def background(self) -> np.ndarray | None:
        return self.inputs.background

    def meet_console(self, is_flat: bool) -> None:
        self.inputs.meet_console(is_flat)

    def restore(self, pictures: np.ndarray) -> np.ndarray:
        """Only those that a decision is made from."""
        decides = self.steps % self.repeat == 0 and not self.policy.at_random
        return self.inputs.restore(pictures) if decides else pictures

    def read(self, screens: np.ndarray, reset: np.ndarray) -> np.ndarray:
        shard = self.shard or Shard(0, len(screens))
        if self.policy.at_random:
            return self.rng.choice(self.legal, shard.among)[shard.first :][: len(screens)]
        self.began = self.began | reset
        if self.steps % self.repeat == 0:
            self.actions = self._decide(screens, self.began, shard)
            self.began = np.zeros_like(reset)
        self.steps += 1
        return self.actions.copy()

    def check_sight(self, action: int | None) -> None:
        if not self.policy.at_random and (self.steps - 1) % self.repeat == 0:
            self.inputs.check_sight(action)

    def _decide(self, screens: np.ndarray, reset: np.ndarray, shard: Shard) -> np.ndarray:
        note_actions(self.inputs, self.actions)
        inputs = self.inputs.read(screens, reset)
        actions = self.actions.copy()
        if self.steps % (self.repeat * self.policy.hold) == 0:
            actions = self.values(inputs, actions * ~reset).argmax(1)
            for env in (self.rng.random(shard.among) < PLAY_EPSILON).nonzero()[0] - shard.first:
                action = self.rng.choice(self.legal)
                if 0 <= env < len(actions):
                    actions[env] = action
        if self.stalls:
            self._unstall(actions, self.stalls(screens, reset), shard)
        return actions

    def _unstall(self, actions: np.ndarray, stalled: np.ndarray, shard: Shard) -> None:
        for env in stalled.nonzero()[0].tolist():
            if env not in self.explorations:
                rng = np.random.default_rng([self.seed, 1 + shard.first + env])
                self.explorations[env] = Exploration(self.legal, rng, self.repeat)
        for env, explore in self.explorations.items():
            actions[env] = explore(actions[env], STALL_EPSILON * stalled[env])


class DivisiblePlayer(Player):
    """One whose `inputs` and `values` can be pickled."""

    def divide(self, count: int) -> list["DivisiblePlayer"]:
        parts = [copy.deepcopy(self, {id(self.values): self.values}) for _ in range(count)]
        for first, part in enumerate(parts):
            part.shard = Shard(first, count)
        return parts


class ReplayPlayers:
    """Stands for the learner `replay` without torch. `stream` and `fast_pass` stand for its encoder and network."""

    def __init__(self, options: dict[str, Any], stream: Any, network: str, fast_pass: Any) -> None:
        if options["view"] not in ("auto", "plain"):
            raise DellError(f"The view '{options['view']}' plays through torch. Use `load_agent`.")
        self.repeat = options["repeat"]
        self.stream = stream
        self.network = network
        self.fast_pass = fast_pass

    def __call__(self, policy: Arrays, seed: int) -> Player:
        Policy.read(policy).check_network(self.network, self.fast_pass.version)
        inputs = self.stream(calibration_in(policy), Coding.read(policy).look_ahead > 0)
        return Player(policy, inputs, self.fast_pass(policy), self.repeat, seed)
