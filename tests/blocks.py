"""Two tiny tasks, in which the same blocks call for opposite moves, and shared networks that learn them."""

import functools
from types import SimpleNamespace

import numpy as np
from gymnasium.vector import VectorEnv
from torch.nn import functional as F

from dell_builtin.mappers.nearest import Nearest
from dell_builtin.selectors.reservoir import RandomSelector
from dellcli.agent.snapshot import snapshot
from dellcli.interfaces import Encoder, LearnRequest, Lesson, Parts
from dellcli.registry.catalogue import catalogue
from dellcli.registry.components import build, configure_component
from dellcli.rl import QNetwork, ReplayLearner, ReplayOptions
from dellcli.runtime.compute import seeded

BUDGET = 3000


class Blocks(VectorEnv):
    """A block stands left or right. In task 0 the stick must point to it. Task 1, with a lower block, is mirrored."""

    def __init__(self, task, num_envs):
        self.task, self.num_envs, self.rng = task, num_envs, np.random.default_rng(0)

    def reset(self, **_):
        self.right = self.rng.random(self.num_envs) < 0.5
        frames, rows = np.zeros((self.num_envs, 84, 84), np.uint8), slice(7 + 14 * self.task, 49 + 14 * self.task)
        frames[self.right, rows, 56:70] = frames[~self.right, rows, 14:28] = 220
        return frames, {"lives": np.ones(self.num_envs)}

    def step(self, actions):
        rewards, ended = actions == np.where(self.right ^ bool(self.task), 3, 4), np.ones(self.num_envs, bool)
        frames, info = self.reset()
        return frames, rewards.astype(float), ended, ~ended, info


class Pooled(Encoder):
    embedding_size, feature_shape, tracks_motion = 144, (144,), True

    def features(self, frames):
        return F.avg_pool2d(frames / 255, 7).flatten(1)

    embed = features


def new(name, network=QNetwork, learning=(), **options):
    """`name` joins strategies with +, may begin with an agent, and may be empty. The options are the first one's."""
    encoder = Pooled(None)
    usual = {"repeat": 1, "hidden": 32, "replay_ratio": 8, "minibatch": 64, "lr": 5e-3}
    learner = ReplayLearner(ReplayOptions(**usual | dict(learning)), encoder)
    learner.use_network(network.__name__, network, None)
    agent = configure_component("agent", "finetune", {})
    strategies = {}
    for n, each in enumerate(filter(None, name.split("+"))):
        if each in catalogue().components["agent"]:
            agent = configure_component("agent", each, options)
        else:
            strategies[each] = build(configure_component("strategy", each, {} if n else options))
    parts = Parts(
        encoder=encoder,
        mapper=Nearest(None, 144),
        selector=functools.partial(RandomSelector, None),
        learner=learner,
        seed=0,
        device="cpu",
        strategies=strategies,
    )
    return build(agent, parts)


def teach(agent, task, budget=BUDGET):
    """Gives what the lesson logged."""
    env = Blocks(task % 2, 16)
    notes = []
    request = LearnRequest(env=env, budget=budget, seed=task, actions=(0, 3, 4), progress=notes.append)
    with seeded(task):
        assert agent.learn(Lesson(request=request, opening=env.reset()[0], revise=None, probe=None)).task == task
    return notes


def success(agent, task):
    env = Blocks(task, 400)
    return env.step(agent.actor(task, 0)(env.reset()[0], np.ones(400, bool)))[1].mean()


@functools.cache
def both_tasks(name, **options):
    """Each lesson goes to a copy that is restored from the stored tensors, as in the benchmark."""
    stored, scores, notes = [{}], [], []
    for task in (0, 1):
        agent = new(name, **options)
        agent.restore(snapshot(stored[-1]))
        notes += teach(agent, task)
        stored.append(snapshot(agent.tensors()))
        scores.append(success(agent, task))
    return SimpleNamespace(learned=scores, remembered=success(agent, 0), stored=stored[1:], agent=agent, notes=notes)
