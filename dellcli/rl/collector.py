"""One lesson's play for Q-learning: the warm-up, then rounds of play and updates."""

import copy
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from dellcli.interfaces import LearnRequest, Tensors
from dellcli.rl.actions import action_mask
from dellcli.rl.coding import encode, fit_coding, unpack
from dellcli.rl.options import ReplayOptions
from dellcli.rl.perception import Perception
from dellcli.rl.qlearning import QLearning
from dellcli.rl.qnetwork import QNetwork
from dellcli.rl.replay import SEGMENT, Replay
from dellcli.rl.rollout import Play, Rollout

WARM_UP = 2048  # decisions, summed over the environments
ROUND = 128  # decisions between updates, likewise
FIRST_EPSILON, FALLING = 0.5, 0.2  # exploration falls over this share of the budget
LONGEST_HOLD = 10  # decisions
REPORTS = 10


def fit_to_game(perception: Perception, play: Play, earlier: Tensors | None) -> tuple[Tensors, Tensor]:
    """What to store beside the network, and the codes of all frames but the first, (T - 1, N, inputs)."""
    fitted, inputs = perception.fit(play, earlier)
    flat, actions = inputs.flatten(0, 1), play.actions[1:].flatten()
    if (
        earlier
        and fitted
        and all(name in earlier and each.equal(earlier[name].to(each)) for name, each in fitted.items())
    ):
        # The inputs mean what they did, so the earlier network must get them on the same scale.
        fitted |= {name: earlier[name].float() for name in ("scale", "mean") if name in earlier}
    else:
        fitted |= fit_coding(flat, actions)
    return fitted, encode(fitted, flat, actions).unflatten(0, inputs.shape[:2])


class Collector:
    """Making one plays the warm-up. That gives `fitted`, a `replay`, and an untrained `network` that suits the game."""

    def __init__(self, request: LearnRequest, options: ReplayOptions, perception: Perception) -> None:
        self.request, self.options, self.perception = request, options, perception
        self.rollout, envs = Rollout(request, options), request.env.num_envs
        length = self.rollout.decisions_left
        # The first update needs two states, each with its motion.
        play = self.rollout.warm_up(WARM_UP // envs, fewest=3)
        self.fitted, codes = fit_to_game(perception, play, request.initial)
        room = max(options.replay_mb * 10**6 // codes[0].numel(), 2)
        self.replay = Replay(envs, codes.shape[2], min(length, room))
        for step in zip(codes, play.actions[1:], play.points[1:], play.lost[1:], play.cut[1:], strict=True):
            self.replay.add(*step)
        self.network = QNetwork(codes.shape[2], options.hidden, action_mask(request.actions))
        self.network.standardise(codes.flatten(0, 1))
        self._codes, self._points = codes[-1], play.points

    @torch.no_grad()
    def train(self, algorithm: QLearning) -> Tensor:
        """Spend the rest of the budget. Returns the whole lesson's raw rewards, (T, N).

        Each round is played by the network as it was before that round's update. So the update can run beside
        the play, and a seed gives the same result on any number of cores.
        """
        request, rollout, replay, fitted, codes = self.request, self.rollout, self.replay, self.fitted, self._codes
        rng, observe, envs = np.random.default_rng(request.seed), self.perception.stream(fitted), len(codes)
        explore, acting = Exploration(request.actions, envs, rng), copy.deepcopy(algorithm.averaged)
        total, decisions = replay.added + 1 + rollout.decisions_left, max(ROUND // envs, 1)
        # One tensor: a small one for each step would lodge in the gaps that frames leave, and the heap would grow.
        points, reports = torch.zeros(rollout.decisions_left, envs), 0
        with ThreadPoolExecutor(1) as pool:
            observe(rollout.frames, rollout.reset)
            while rollout.decisions_left:
                share = 1 - rollout.decisions_left / total
                acting.load_state_dict(algorithm.network.state_dict())
                segments = replay.sample(max(self.options.replay_ratio * decisions * envs // SEGMENT, 1), SEGMENT, rng)
                update: Future[float] = pool.submit(algorithm.update, segments, share)
                if request.threads == 1:
                    update.result()
                trusted = algorithm.warm and self._beats_chance(points[: len(points) - rollout.decisions_left])
                epsilon = max(self.options.epsilon, 0 if trusted else FIRST_EPSILON * (1 - share / FALLING))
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
        return torch.cat([self._points, points])

    def _beats_chance(self, points: Tensor) -> bool:
        """Than the warm-up. Until play has lasted as long as that did, it has the benefit of the doubt."""
        return len(points) < len(self._points) or bool(points.mean() > self._points.mean())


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
