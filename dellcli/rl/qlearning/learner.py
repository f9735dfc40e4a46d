"""Q-learning from replay over a frozen encoder."""

import dataclasses
from collections.abc import Collection
from functools import partial
from statistics import stdev
from typing import Any

import numpy as np
import torch

from dellcli.envs.play import random_actor
from dellcli.errors import DellError
from dellcli.interfaces import (
    PROBE_EPISODES,
    Actor,
    Encoder,
    Explainer,
    Learner,
    LearnRequest,
    Percept,
    StepwiseRequest,
    Tensors,
)
from dellcli.rl.inputs.egocentric import EgocentricView
from dellcli.rl.inputs.streams import ArrayStream
from dellcli.rl.inputs.views import ChangeView, View
from dellcli.rl.networks.network import NetworkKind
from dellcli.rl.options import ReplayOptions
from dellcli.rl.player.joystick import DIRECTION_OF, DIRECTIONS
from dellcli.rl.player.player import DivisiblePlayer, Player
from dellcli.rl.player.policy import AT_RANDOM, Policy
from dellcli.rl.policy import as_arrays, load_policy, store_policy
from dellcli.rl.qlearning.collector import DEFAULT_NETWORK
from dellcli.rl.qlearning.fitting import fit_to_game
from dellcli.rl.qlearning.stepwise import TrainerLesson
from dellcli.rl.qlearning.trainer import LATEST_EPISODES, Trainer
from dellcli.rl.rollout import blank_play

VIEWS = {"plain": View(), "change": ChangeView(), "ego": EgocentricView()}
PROBED_BUDGET = 10_000  # after a shorter lesson, the probes would cost as much as the lesson did


class ReplayLearner(Learner):
    """The learner `replay`, which is Q(lambda) from a replay of the lesson.

    Subclass this to set `view` to one of your own. Only a `heavy` network leaves the processor.
    """

    default_network = DEFAULT_NETWORK.name
    view: View | None = None

    def __init__(self, options: ReplayOptions, encoder: Encoder | None, device: str = "cpu") -> None:
        if encoder is None:
            raise DellError("This learner needs an encoder. Name one with --encoder.")
        super().__init__(options, encoder, device)
        self.use_network(DEFAULT_NETWORK.name, DEFAULT_NETWORK.cls, None)

    def use_network(self, name: str, cls: Any, options: Any) -> None:
        assert self.encoder is not None
        own_view = "plain" if self.encoder.tracks_motion else "ego"
        view = self.view or VIEWS[own_view if self.options.view == "auto" else self.options.view]
        self.network = NetworkKind(name, cls, options, self.device if cls.heavy else "cpu")
        self.perception = cls.perception(self.encoder, view)
        self.full_screen = self.perception.full_screen

    def trainer(self, actions: tuple[int, ...], **settings: Any) -> Trainer:
        """For a loop of your own. `actor` plays what its `policy` gives."""
        return Trainer(self.options, self.perception, self.network, actions=actions, **settings)

    def trainer_for(
        self, request: StepwiseRequest, initial: Tensors | None, kind: NetworkKind | None = None, lesson: int = 0
    ) -> Trainer:
        """`initial` is the policy of the request's `task`, or of the one that is `alike`."""
        has_failed = bool(initial and Policy.read(initial).at_random)
        if initial and request.alike is not None:
            if has_failed:
                initial = None
            else:
                request.progress({"started_from": [request.alike]})
        experience = 0 if has_failed else max(request.experience, request.spent)
        trainer = Trainer(
            self.options,
            self.perception,
            kind or self.network,
            actions=Policy.read(initial).actions if initial and experience else request.actions,
            envs=request.envs or 1,
            budget=None if request.is_practice else request.budget - request.spent,
            seed=request.seed,
            initial=initial,
            lesson=lesson,
            progress=request.progress,
            threads=request.threads,
            experience=experience,
            is_same_game=request.envs is None,  # a loop has its own checks, and no time for this one
        )
        if type(self).actor is ReplayLearner.actor:  # another may read more than the trainer gives
            request.expose(trainer.checkpoint, partial(self._player, kind=kind))
        return trainer

    def learn(self, request: LearnRequest) -> Tensors:
        stepwise = request.stepwise()
        initial = request.initial if request.alike is None else request.known[request.alike]
        if initial and not set(request.actions) <= set(Policy.read(initial).actions):  # it is of another game
            stepwise = dataclasses.replace(stepwise, experience=0)
        trainer = self.trainer_for(stepwise, initial)
        TrainerLesson(trainer, stepwise, partial(self.actor, initial or {})).run(request.env, request.budget)
        trainer.report()
        policy = trainer.policy()
        # A revised policy is compared with the one that it would replace, which is not the learner's business.
        if request.probe and not request.initial and request.budget >= PROBED_BUDGET:
            chance = request.probe(random_actor(0, request.actions))
            request.progress({"random_probe": chance})
            if not _is_clearly_above(trainer.scores, chance):
                ours = request.probe(self.actor(policy, 0))
                request.progress({"probe": ours})
                if ours < chance - _probe_noise(trainer.scores):
                    return policy | {AT_RANDOM: torch.tensor(True)}
        return policy

    def actor(self, policy: Tensors, seed: int) -> Actor:
        return self._player(policy, seed)

    def _player(self, policy: Tensors, seed: int, kind: NetworkKind | None = None) -> Player:
        kind = kind or self.network
        inputs = self.perception.array_stream(load_policy(policy, self.device))
        values = kind.values(load_policy(policy, "cpu"), self.options.hidden)
        player = DivisiblePlayer if kind.is_portable and not isinstance(inputs, ArrayStream) else Player
        return player(as_arrays(policy), inputs, values, self.options.repeat, seed)

    def blank(self, seed: int) -> Tensors:
        fitted, _ = fit_to_game(self.perception, self.network.cls, blank_play(), None)
        network = self.network.make(fitted, self.options.hidden, torch.zeros(18))
        return store_policy(fitted | network.stored() | self.network.tag())

    def explain(self, policy: Tensors) -> Explainer | None:
        """The encoder's percept, with the value of each direction as this policy would play."""
        perceive = self.perception.explain(policy)
        if perceive is None:
            return None
        player = self._player(policy, 0)
        last = np.zeros(1, np.int64)

        def explain(frame: np.ndarray) -> Percept:
            inputs = player.inputs.read(player.inputs.restore(frame[None]), np.zeros(1, bool))
            (values,) = player.values(inputs, last)
            last[0] = values.argmax()
            best = np.full(len(DIRECTIONS), np.nan)
            np.fmax.at(best, DIRECTION_OF, np.where(policy["mask"] == 0, values, np.nan))
            return dataclasses.replace(perceive(frame), values=best)

        return explain


def _is_clearly_above(scores: Collection[float], chance: float) -> bool:
    """Whether each of a lesson's latest episodes beat random play. A probe would then tell nothing new."""
    return len(scores) == LATEST_EPISODES and min(scores) > max(chance, 0)


def _probe_noise(scores: Collection[float]) -> float:
    """Two standard errors of the gap between two probes, going by the spread of a lesson's latest episodes.

    A policy that is dropped by bad luck costs all that the lesson gained. One that is kept by luck costs little.
    """
    return 2 * stdev(scores) * (2 / PROBE_EPISODES) ** 0.5 if len(scores) > 1 else 0.0
