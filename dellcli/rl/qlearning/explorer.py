"""The half of a lesson that plays. Nothing here imports torch, so each worker can have one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dellcli.rl.decision import Decision
from dellcli.rl.player.exploration import Exploration
from dellcli.rl.player.inputs import Inputs, in_two_steps, note_actions
from dellcli.rl.player.stalls import STALL_EPSILON, Stalls


class Behaviour(NamedTuple):
    """How one round is played."""

    values: Callable[[np.ndarray], np.ndarray]  # int8 (N, codes) -> (N, 18)
    epsilon: float


class Transition(NamedTuple):
    """A decision in each of N environments, and the state that it led to."""

    codes: np.ndarray
    actions: np.ndarray
    points: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    reset: np.ndarray
    stalled: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Start:
    """A point of a lesson, from which explorers can take over any of its environments."""

    inputs: Callable[[], Inputs]  # makes a new stream
    encode: Callable[[np.ndarray, np.ndarray], np.ndarray]  # inputs, and the actions that led to them -> codes
    frames: np.ndarray
    last: Decision
    decisions: int  # so far
    legal: tuple[int, ...]
    repeat: int
    hold: int
    seed: int


class Explorer:
    """Plays some of a lesson's environments. What happens in one does not depend on which others it has."""

    def __init__(self, start: Start, envs: list[int]) -> None:
        self.inputs = in_two_steps(start.inputs())
        self._encode = start.encode
        self._repeat = start.repeat
        self._hold = start.hold
        self._decisions = start.decisions
        self._explorations = [
            Exploration(start.legal, np.random.default_rng([start.seed, start.decisions, env]), start.repeat)
            for env in envs
        ]
        self._stalls = Stalls()
        self._actions = start.last.actions[envs]
        self._lives = start.last.lives[envs]
        self._read(start.frames[envs], start.last.reset[envs])

    def decide(self, behaviour: Behaviour) -> np.ndarray:
        """(N,) actions, for the frames that it saw last."""
        greedy = behaviour.values(self._codes).argmax(1) if self._decisions % self._hold == 0 else self._actions
        epsilons = np.maximum(behaviour.epsilon, STALL_EPSILON * self._stalled)
        choices = zip(self._explorations, greedy.tolist(), epsilons.tolist(), strict=True)
        return np.array([explore(action, epsilon) for explore, action, epsilon in choices])

    def see(self, decision: Decision, frames: np.ndarray) -> Transition:
        self._decisions += 1
        self._actions = decision.actions
        self._lives = decision.lives
        self._read(frames, decision.reset)
        outcome = decision.points, decision.terminated, decision.truncated
        return Transition(self._codes, decision.actions, *outcome, decision.reset, self._stalled)

    def play(self, step: Callable[[np.ndarray], Any], steps: int, behaviour: Behaviour) -> list[Transition]:
        """`step` is that of its own vector of environments."""
        transitions = []
        for _ in range(steps // self._repeat):
            decision = Decision(self.decide(behaviour), self._repeat, self._lives)
            while decision.steps_left:
                frames, rewards, terminated, truncated, info = step(decision.actions)
                decision.add(rewards, terminated, truncated, info["lives"])
            transitions.append(self.see(decision, frames))
        return transitions

    def _read(self, frames: np.ndarray, reset: np.ndarray) -> None:
        screens = self.inputs.restore(frames)
        note_actions(self.inputs, self._actions)
        self._codes = self._encode(self.inputs.read(screens, reset), self._actions * ~reset)
        self._stalled = self._stalls(screens, reset)


def side_by_side(parts: Sequence[list[Transition]]) -> list[Transition]:
    """What several explorers played, as if one had played all their environments."""
    return [Transition(*map(np.concatenate, zip(*rows, strict=True))) for rows in zip(*parts, strict=True)]
