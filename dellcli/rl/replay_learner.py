"""Q-learning from replay over a frozen encoder."""

import dataclasses

import numpy as np
import torch
from torch import Tensor

from dellcli.envs.play import random_actor
from dellcli.errors import DellError
from dellcli.interfaces import Actor, Encoder, Explainer, Learner, LearnRequest, Tensors
from dellcli.rl.actions import repeating
from dellcli.rl.collector import Collector, fit_to_game
from dellcli.rl.egocentric import EgocentricView
from dellcli.rl.greedy import fold, greedy_actions
from dellcli.rl.options import ReplayOptions
from dellcli.rl.perception import Perception
from dellcli.rl.policy import load_policy, store_policy
from dellcli.rl.qlearning import QLearning
from dellcli.rl.qnetwork import QNetwork
from dellcli.rl.rollout import blank_play
from dellcli.rl.views import ChangeView, View

VIEWS = {"plain": View(), "change": ChangeView(), "ego": EgocentricView()}
SLIPS = 0.005  # the share of random decisions in play, lest a policy that never fires wait for ever
CLEAR_GAIN = 4.0  # in standard errors
PROBED_BUDGET = 10_000  # after a shorter lesson, the probes would cost as much as the lesson did


class ReplayLearner(Learner):
    """Subclass this to set `view` to one of your own. The network is small, and stays on the processor."""

    view: View | None = None

    def __init__(self, options: ReplayOptions, encoder: Encoder | None, device: str = "cpu") -> None:
        if encoder is None:
            raise DellError("This learner needs an encoder. Name one with --encoder.")
        super().__init__(options, encoder, device)
        name = ("plain" if encoder.tracks_motion else "ego") if options.view == "auto" else options.view
        self.perception = Perception(encoder, self.view or VIEWS[name])
        self.full_screen = self.perception.full_screen

    def learn(self, request: LearnRequest) -> Tensors:
        source = None if request.alike is None else request.known[request.alike]
        if warm := source is not None and "at_random" not in source:
            request.progress({"started_from": [request.alike]})
        start = source if warm else request.initial
        collector = Collector(dataclasses.replace(request, initial=start), self.options, self.perception)
        if start:
            collector.network.load(start)
        algorithm = QLearning(collector.network, self.options, collector.fitted, request.seed, warm=warm)
        points = collector.train(algorithm)
        policy = store_policy(collector.fitted | algorithm.averaged.stored())
        # A revised policy is compared with the one that it would replace, which is the agent's business.
        if request.probe and not request.initial and request.budget >= PROBED_BUDGET and not clearly_gained(points):
            ours, chance = map(request.probe, (self.actor(policy, 0), random_actor(0, request.actions)))
            request.progress({"probe": ours, "random_probe": chance})
            if ours < chance:
                return policy | {"at_random": torch.tensor(True)}
        return policy

    def actor(self, policy: Tensors, seed: int) -> Actor:
        legal, rng = np.flatnonzero(policy["mask"] == 0), np.random.default_rng(seed)
        if "at_random" in policy:
            return random_actor(seed, legal.tolist())
        network, observe = fold(policy), self.perception.stream(load_policy(policy, self.device))
        actions = np.zeros(1, np.int64)

        def decide(frames: Tensor, reset: Tensor) -> Tensor:
            nonlocal actions
            actions = greedy_actions(*network, observe(frames, reset).cpu().numpy(), actions * ~reset.numpy())
            for slip in (rng.random(len(actions)) < SLIPS).nonzero()[0]:
                actions[slip] = rng.choice(legal)
            return torch.from_numpy(actions)

        return repeating(decide, self.options.repeat)

    def blank(self, seed: int) -> Tensors:
        fitted, codes = fit_to_game(self.perception, blank_play(), None)
        network = QNetwork(codes.shape[2], self.options.hidden, torch.zeros(18))
        return store_policy(fitted | network.stored())

    def explain(self, policy: Tensors) -> Explainer | None:
        return self.perception.explain(policy)


def clearly_gained(points: Tensor) -> bool:
    """From (T, N) raw rewards: whether the last quarter paid clearly better than the mostly random first tenth."""
    early, late = points[: len(points) // 10 + 1].flatten(), points[-len(points) // 4 :].flatten()
    error = (early.var(correction=0) / len(early) + late.var(correction=0) / len(late)).sqrt()
    return bool(late.mean() - early.mean() > CLEAR_GAIN * error)
