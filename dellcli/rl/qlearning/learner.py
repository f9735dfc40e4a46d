"""Q-learning from replay over a frozen encoder."""

import dataclasses
from typing import Any

import numpy as np
import torch

from dellcli.envs.play import random_actor
from dellcli.errors import DellError
from dellcli.interfaces import Actor, Encoder, Explainer, Learner, LearnRequest, Percept, Tensors
from dellcli.rl.inputs.egocentric import EgocentricView
from dellcli.rl.inputs.streams import ArrayStream, TensorStream
from dellcli.rl.inputs.views import ChangeView, View
from dellcli.rl.networks.network import NetworkKind
from dellcli.rl.options import ReplayOptions
from dellcli.rl.player.joystick import DIRECTION_OF, DIRECTIONS
from dellcli.rl.player.lookahead import LookAheadPass
from dellcli.rl.player.mlp import MlpPass
from dellcli.rl.player.player import DivisiblePlayer, Player
from dellcli.rl.policy import as_arrays, load_policy, store_policy
from dellcli.rl.qlearning.algorithm import QLearning
from dellcli.rl.qlearning.collector import DEFAULT_NETWORK, Collector
from dellcli.rl.qlearning.fitting import fit_to_game
from dellcli.rl.qlearning.trainer import Trainer
from dellcli.rl.rollout import blank_play

VIEWS = {"plain": View(), "change": ChangeView(), "ego": EgocentricView()}
PROBED_BUDGET = 10_000  # after a shorter lesson, the probes would cost as much as the lesson did


class ReplayLearner(Learner):
    """Subclass this to set `view` to one of your own. The network stays on the processor."""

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
        self.network = NetworkKind(name, cls, options)
        self.perception = cls.perception(self.encoder, view)
        self.full_screen = self.perception.full_screen

    def trainer(self, actions: tuple[int, ...], **settings: Any) -> Trainer:
        """For a loop of your own. `actor` plays what its `policy` gives."""
        return Trainer(self.options, self.perception, self.network, actions=actions, **settings)

    def learn(self, request: LearnRequest) -> Tensors:
        source = None if request.alike is None else request.known[request.alike]
        if warm := source is not None and "at_random" not in source:
            request.progress({"started_from": [request.alike]})
        start = source if warm else request.initial
        collector = Collector(dataclasses.replace(request, initial=start), self.options, self.perception, self.network)
        if start:
            self.network.check(start)
            collector.network.load(start)
        collector.train(QLearning(collector.network, self.options, collector.fitted, request.seed, warm=warm))
        policy = collector.trainer.policy()
        # A revised policy is compared with the one that it would replace, which is the agent's business.
        if request.probe and not request.initial and request.budget >= PROBED_BUDGET:
            ours = request.probe(self.actor(policy, 0))
            chance = request.probe(random_actor(0, request.actions))
            request.progress({"probe": ours, "random_probe": chance})
            if ours < chance:
                return policy | {"at_random": torch.tensor(True)}
        return policy

    def actor(self, policy: Tensors, seed: int) -> Actor:
        return self._player(policy, seed)

    def _player(self, policy: Tensors, seed: int) -> Player:
        stream = self.perception.stream(load_policy(policy, self.device))
        values = self.network.values(load_policy(policy, "cpu"), self.options.hidden)
        if isinstance(stream, TensorStream) and type(values) in (MlpPass, LookAheadPass):
            return DivisiblePlayer(as_arrays(policy), stream.stream, values, self.options.repeat, seed)
        return Player(as_arrays(policy), ArrayStream(stream), values, self.options.repeat, seed)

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
            (values,) = player.values(player.inputs(frame[None], np.zeros(1, bool)), last)
            last[0] = values.argmax()
            best = np.full(len(DIRECTIONS), np.nan)
            np.fmax.at(best, DIRECTION_OF, np.where(policy["mask"] == 0, values, np.nan))
            return dataclasses.replace(perceive(frame), values=best)

        return explain
