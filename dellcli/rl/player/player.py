"""From a stored policy and frames to actions."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from dellcli.errors import DellError
from dellcli.rl.player.exploration import Exploration
from dellcli.rl.player.mlp import Arrays
from dellcli.rl.player.stalls import STALL_EPSILON, Stalls

Inputs = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Frames, uint8 (N, H, W), and a bool (N,) mask of new episodes -> a network's inputs, float32 (N, inputs)."""

Values = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Those inputs, and the (N,) actions that led to them -> action values, (N, 18)."""

CALIBRATION = "encoder."  # starts the names of the encoder's tensors in a policy
NETWORK = "network/"  # with the network's name, it names the tensor that holds the network's version
HOLD = "hold"  # the decisions for which each choice is kept. A policy that does not say so also ignores stalls
PLAY_EPSILON = 0.005  # the share of random decisions, lest a policy that never fires wait for ever


def check_network(policy: Mapping[str, Any], name: str, version: int) -> None:
    """A policy that names no network is of version 1 of `mlp`."""
    named = [(key.removeprefix(NETWORK), int(policy[key])) for key in policy if key.startswith(NETWORK)]
    its_name, its_version = named[0] if named else ("mlp", 1)
    if (its_name, its_version) != (name, version):
        raise DellError(
            f"The policy was learned by version {its_version} of the network '{its_name}', "
            f"and cannot be read by version {version} of '{name}'."
        )


class Seat(NamedTuple):
    """The number of a player's first environment, among all that play on one seed."""

    first: int
    among: int


class Player:
    """An actor for one vector of environments. It holds each decision for `repeat` steps, as in the lesson."""

    def __init__(self, policy: Arrays, inputs: Inputs, values: Values, repeat: int, seed: int) -> None:
        self.inputs = inputs
        self.values = values
        self.repeat = repeat
        self.seed = seed
        self.seat: Seat | None = None  # if it plays only some of its seed's environments
        self.legal = np.flatnonzero(policy["mask"] == 0)
        self.at_random = "at_random" in policy
        self.hold = int(policy.get(HOLD, 1))
        self.stalls = Stalls() if HOLD in policy else None
        self.explorations: dict[int, Exploration] = {}  # of each environment that has stalled
        self.rng = np.random.default_rng(seed)
        self.steps = 0
        self.actions = np.zeros(1, np.int64)
        self.began = np.zeros(1, bool)  # whether an episode has opened since the last decision

    def __call__(self, frames: np.ndarray, reset: np.ndarray) -> np.ndarray:
        seat = self.seat or Seat(0, len(frames))
        if self.at_random:
            return self.rng.choice(self.legal, seat.among)[seat.first :][: len(frames)]
        self.began = self.began | reset
        if self.steps % self.repeat == 0:
            self.actions = self._decide(frames, self.began, seat)
            self.began = np.zeros_like(reset)
        self.steps += 1
        return self.actions.copy()

    def _decide(self, frames: np.ndarray, reset: np.ndarray, seat: Seat) -> np.ndarray:
        inputs = self.inputs(frames, reset)
        actions = self.actions.copy()
        if self.steps % (self.repeat * self.hold) == 0:
            actions = self.values(inputs, actions * ~reset).argmax(1)
            for env in (self.rng.random(seat.among) < PLAY_EPSILON).nonzero()[0] - seat.first:
                action = self.rng.choice(self.legal)
                if 0 <= env < len(actions):
                    actions[env] = action
        if self.stalls:
            self._unstall(actions, self.stalls(frames, reset), seat)
        return actions

    def _unstall(self, actions: np.ndarray, stalled: np.ndarray, seat: Seat) -> None:
        for env in stalled.nonzero()[0].tolist():
            if env not in self.explorations:
                rng = np.random.default_rng([self.seed, 1 + seat.first + env])
                self.explorations[env] = Exploration(self.legal, 1, rng, self.repeat)
        for env, explore in self.explorations.items():
            actions[env] = explore(actions[env : env + 1], STALL_EPSILON * stalled[env])[0]


class DivisiblePlayer(Player):
    """One whose `inputs` and `values` can be pickled."""

    def divide(self, count: int) -> list["DivisiblePlayer"]:
        parts = [copy.deepcopy(self, {id(self.values): self.values}) for _ in range(count)]
        for first, part in enumerate(parts):
            part.seat = Seat(first, count)
        return parts
