"""Q-learning from replay over a frozen encoder."""

import copy
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from torch import Tensor

from dellcli.envs.play import random_actor
from dellcli.errors import DellError
from dellcli.interfaces import Actor, Encoder, Explainer, Learner, LearnRequest, Tensors
from dellcli.rl.actions import action_mask, repeating
from dellcli.rl.coding import encode, fit_coding, unpack
from dellcli.rl.egocentric import EgocentricView
from dellcli.rl.options import ReplayOptions
from dellcli.rl.perception import Perception
from dellcli.rl.policy import load_policy, store_policy
from dellcli.rl.qlearning import QLearning
from dellcli.rl.qnetwork import QNetwork
from dellcli.rl.replay import Replay
from dellcli.rl.rollout import Play, Rollout, blank_play
from dellcli.rl.views import ChangeView, View

VIEWS = {"plain": View(), "change": ChangeView(), "ego": EgocentricView()}
WARM_UP = 2048  # decisions, summed over the environments
ROUND = 128  # decisions between updates, likewise
SEGMENT = 32
FIRST_EPSILON, FALLING = 0.5, 0.2  # exploration falls over this share of the budget
LONGEST_HOLD = 10  # decisions
SLIPS = 0.005  # the share of random decisions in play, lest a policy that never fires wait for ever
CLEAR_GAIN = 4.0  # in standard errors
PROBED_BUDGET = 10_000  # after a shorter lesson, the probes would cost as much as the lesson did
REPORTS = 10


class ReplayLearner(Learner):
    """Subclass this to set `view` to one of your own. The network is small, and stays on the processor."""

    reuses_policies = False
    view: View | None = None

    def __init__(self, options: ReplayOptions, encoder: Encoder | None, device: str = "cpu") -> None:
        if encoder is None:
            raise DellError("This learner needs an encoder. Name one with --encoder.")
        super().__init__(options, encoder, device)
        name = ("plain" if encoder.tracks_motion else "ego") if options.view == "auto" else options.view
        self.perception = Perception(encoder, self.view or VIEWS[name])
        self.full_screen = self.perception.full_screen

    def learn(self, request: LearnRequest) -> Tensors:
        rollout, envs = Rollout(request, self.options), request.env.num_envs
        length = rollout.decisions_left
        play = rollout.warm_up(WARM_UP // envs, fewest=3)  # the first update needs two states, each with its motion
        fitted, codes = self._fit(play, request.initial)
        room = max(self.options.replay_mb * 10**6 // codes[0].numel(), 2)
        replay = Replay(envs, codes.shape[2], min(length, room))
        for step in zip(codes, play.actions[1:], play.points[1:], play.lost[1:], play.cut[1:], strict=True):
            replay.add(*step)
        network = QNetwork(codes.shape[2], self.options.hidden, action_mask(request.actions))
        network.standardise(codes.flatten(0, 1))
        if request.initial:
            network.load(request.initial)
        algorithm = QLearning(network, self.options, partial(unpack, fitted), request.seed)
        points = torch.cat([play.points, self._train(algorithm, replay, rollout, fitted, codes[-1], request)])
        policy = store_policy(fitted | algorithm.averaged.stored())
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
        fitted, observe = load_policy(policy, "cpu"), self.perception.stream(load_policy(policy, self.device))
        network = QNetwork(len(fitted["scale"]), len(fitted["bias"]), fitted["mask"]).requires_grad_(False)
        network.load(fitted)
        actions = torch.zeros(1, dtype=torch.long)

        def decide(frames: Tensor, reset: Tensor) -> Tensor:
            nonlocal actions
            codes = encode(fitted, observe(frames, reset), actions * ~reset)
            actions = network(unpack(fitted, codes)).sum(1).argmax(1)
            for slip in np.flatnonzero(rng.random(len(actions)) < SLIPS):
                actions[slip] = rng.choice(legal)
            return actions

        return repeating(decide, self.options.repeat)

    def blank(self, seed: int) -> Tensors:
        fitted, codes = self._fit(blank_play(), None)
        network = QNetwork(codes.shape[2], self.options.hidden, torch.zeros(18))
        return store_policy(fitted | network.stored())

    def explain(self, policy: Tensors) -> Explainer | None:
        return self.perception.explain(policy)

    def _fit(self, play: Play, earlier: Tensors | None) -> tuple[Tensors, Tensor]:
        """What to store beside the network, and the codes of all frames but the first, (T - 1, N, inputs)."""
        fitted, inputs = self.perception.fit(play, earlier)
        flat, actions = inputs.flatten(0, 1), play.actions[1:].flatten()
        fitted |= fit_coding(flat, actions)
        return fitted, encode(fitted, flat, actions).unflatten(0, inputs.shape[:2])

    def _train(
        self,
        algorithm: QLearning,
        replay: Replay,
        rollout: Rollout,
        fitted: Tensors,
        codes: Tensor,
        request: LearnRequest,
    ) -> Tensor:
        """Spend the rest of the budget, and return the raw rewards.

        Each round is played by the network as it was before that round's update. So the update can run beside
        the play, and a seed gives the same result on any number of cores.
        """
        rng, observe, envs = np.random.default_rng(request.seed), self.perception.stream(fitted), len(codes)
        explore, acting = Exploration(request.actions, envs, rng), copy.deepcopy(algorithm.averaged)
        total, decisions = replay.added + 1 + rollout.decisions_left, max(ROUND // envs, 1)
        # One tensor: a small one for each step would lodge in the gaps that frames leave, and the heap would grow.
        points, reports = torch.zeros(rollout.decisions_left, envs), 0
        with ThreadPoolExecutor(1) as pool, torch.no_grad():
            observe(rollout.frames, rollout.reset)
            while rollout.decisions_left:
                share = 1 - rollout.decisions_left / total
                acting.load_state_dict(algorithm.network.state_dict())
                segments = replay.sample(max(self.options.replay_ratio * decisions * envs // SEGMENT, 1), SEGMENT, rng)
                update: Future[float] = pool.submit(algorithm.update, segments, share)
                if request.threads == 1:
                    update.result()
                epsilon = max(self.options.epsilon, FIRST_EPSILON * (1 - share / FALLING))
                for _ in range(min(decisions, rollout.decisions_left)):
                    actions = explore(acting(unpack(fitted, codes)).sum(1).argmax(1), epsilon)
                    _, lost, cut = rollout.step(actions)
                    codes = encode(fitted, observe(rollout.frames, rollout.reset), actions * ~rollout.reset)
                    points[-1 - rollout.decisions_left] = gained = torch.from_numpy(rollout.points)
                    replay.add(codes, actions, gained, lost, cut)
                loss = update.result()
                if share * REPORTS >= reports:
                    reports = int(share * REPORTS) + 1
                    request.progress({"share": round(share, 3), "loss": round(loss, 4), "epsilon": round(epsilon, 3)})
        return points


class Exploration:
    """Holds a random action for a random time (Dabney et al., 2021), which travels further than jitter does."""

    def __init__(self, actions: tuple[int, ...], envs: int, rng: np.random.Generator) -> None:
        self.actions, self.rng = np.array(actions), rng
        self.held, self.left = np.zeros((2, envs), np.int64)

    def __call__(self, greedy: Tensor, epsilon: float) -> Tensor:
        for env in np.flatnonzero((self.left <= 0) & (self.rng.random(len(greedy)) < epsilon)):
            self.held[env] = self.rng.choice(self.actions)
            self.left[env] = 1 / max(self.rng.random(), 1 / LONGEST_HOLD)
        self.left -= 1
        return torch.from_numpy(np.where(self.left >= 0, self.held, greedy.numpy()))


def clearly_gained(points: Tensor) -> bool:
    """From (T, N) raw rewards: whether the last quarter paid clearly better than the mostly random first tenth."""
    early, late = points[: len(points) // 10 + 1].flatten(), points[-len(points) // 4 :].flatten()
    error = (early.var(correction=0) / len(early) + late.var(correction=0) / len(late)).sqrt()
    return bool(late.mean() - early.mean() > CLEAR_GAIN * error)
