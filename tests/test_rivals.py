"""The rivals on two tiny tasks, in which the same blocks call for opposite moves."""

import functools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from gymnasium.vector import VectorEnv
from torch.nn import functional as F

from dell_builtin.mappers.nearest import Nearest
from dell_builtin.selectors.reservoir import RandomSelector
from dellcli.agent.snapshot import snapshot
from dellcli.interfaces import Encoder, LearnRequest, Lesson, Parts
from dellcli.registry.components import build, configure_component
from dellcli.rl import ReplayLearner, ReplayOptions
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


def new(name, **options):
    encoder = Pooled(None)
    learner = ReplayLearner(ReplayOptions(repeat=1, hidden=32, replay_ratio=8, minibatch=64, lr=5e-3), encoder)
    selector = functools.partial(RandomSelector, None)
    parts = Parts(encoder=encoder, mapper=Nearest(None, 144), selector=selector, learner=learner, seed=0, device="cpu")
    return build(configure_component("agent", name, options), parts)


def success(agent, task):
    env = Blocks(task, 400)
    return env.step(agent.actor(task, 0)(env.reset()[0], np.ones(400, bool)))[1].mean()


@functools.cache
def both_tasks(name, **options):
    """Each lesson goes to a copy that is restored from the stored tensors, as in the benchmark."""
    stored, scores = [{}], []
    for task in (0, 1):
        agent, env = new(name, **options), Blocks(task, 16)
        agent.restore(snapshot(stored[-1]))
        request = LearnRequest(env=env, budget=BUDGET, seed=task, actions=(0, 3, 4))
        with seeded(task):
            assert agent.learn(Lesson(request=request, opening=env.reset()[0], revise=None, probe=None)).task == task
        stored.append(snapshot(agent.tensors()))
        scores.append(success(agent, task))
    return SimpleNamespace(learned=scores, remembered=success(agent, 0), stored=stored[1:], agent=agent)


def test_finetune_learns_each_task_and_forgets_the_first():
    run = both_tasks("finetune")
    assert min(run.learned) > 0.95 and run.remembered < 0.6


@pytest.mark.parametrize(
    ("name", "options"),
    [("ewc", {}), ("ewc", {"online": True}), ("clear", {"capacity": 512}), ("packnet", {})],
)
def test_each_rival_remembers_what_finetune_forgets(name, options):
    run = both_tasks(name, **options)
    assert min(run.learned) > 0.95 and run.remembered > 0.95


def test_the_reservoir_is_bounded_and_counts_as_buffer():
    for lessons, groups in enumerate(both_tasks("clear", capacity=512).stored, 1):
        assert [groups["buffer"][f"{n}/actions"].numel() for n in range(lessons)] == [512 // lessons] * lessons


def test_packnet_leaves_earlier_weights_exactly_as_they_were():
    run = both_tasks("packnet")
    earlier = new("packnet")
    earlier.restore(run.stored[0])
    torch.testing.assert_close(run.agent.weights(0), earlier.weights(0), atol=0, rtol=0)
    first, second = (run.agent.weights(task)["weight"] for task in (0, 1))
    assert torch.equal(second[first != 0], first[first != 0])
    assert (first != 0).float().mean() == pytest.approx(0.25, abs=0.01)
