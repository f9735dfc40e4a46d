"""The rivals on two tiny tasks, in which the same blocks call for opposite moves."""

import functools
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import ROOT
from gymnasium.vector import VectorEnv
from torch.nn import functional as F

from dell_builtin.mappers.nearest import Nearest
from dell_builtin.selectors.reservoir import RandomSelector
from dellcli.agent.snapshot import snapshot
from dellcli.interfaces import Encoder, LearnRequest, Lesson, Parts
from dellcli.registry.catalogue import catalogue
from dellcli.registry.components import build, configure_component
from dellcli.rl import QNetwork, ReplayLearner, ReplayOptions, SharedNetworkAgent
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


def new(name, network=QNetwork, **options):
    """`name` joins strategies with +, and may be empty. The options are the first one's."""
    encoder = Pooled(None)
    learner = ReplayLearner(ReplayOptions(repeat=1, hidden=32, replay_ratio=8, minibatch=64, lr=5e-3), encoder)
    learner.use_network(network.__name__, network, None)
    names = [each for each in name.split("+") if each]
    strategies = {
        each: build(configure_component("strategy", each, {} if n else options)) for n, each in enumerate(names)
    }
    selector = functools.partial(RandomSelector, None)
    parts = Parts(
        encoder=encoder,
        mapper=Nearest(None, 144),
        selector=selector,
        learner=learner,
        seed=0,
        device="cpu",
        strategies=strategies,
    )
    return SharedNetworkAgent(None, parts)


def success(agent, task):
    env = Blocks(task, 400)
    return env.step(agent.actor(task, 0)(env.reset()[0], np.ones(400, bool)))[1].mean()


@functools.cache
def both_tasks(name, **options):
    """Each lesson goes to a copy that is restored from the stored tensors, as in the benchmark."""
    stored, scores, notes = [{}], [], []
    for task in (0, 1):
        agent, env = new(name, **options), Blocks(task, 16)
        agent.restore(snapshot(stored[-1]))
        request = LearnRequest(env=env, budget=BUDGET, seed=task, actions=(0, 3, 4), progress=notes.append)
        with seeded(task):
            assert agent.learn(Lesson(request=request, opening=env.reset()[0], revise=None, probe=None)).task == task
        stored.append(snapshot(agent.tensors()))
        scores.append(success(agent, task))
    return SimpleNamespace(learned=scores, remembered=success(agent, 0), stored=stored[1:], agent=agent, notes=notes)


def test_finetune_learns_each_task_and_forgets_the_first():
    run = both_tasks("")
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
        assert [groups["buffer"][f"clear/{n}/actions"].numel() for n in range(lessons)] == [512 // lessons] * lessons


def test_packnet_leaves_earlier_weights_exactly_as_they_were():
    run = both_tasks("packnet")
    earlier = new("packnet")
    earlier.restore(run.stored[0])
    torch.testing.assert_close(
        run.agent.network_for(0).state_dict(), earlier.network_for(0).state_dict(), atol=0, rtol=0
    )
    first, second = (run.agent.network_for(task).weight.detach() for task in (0, 1))
    assert torch.equal(second[first != 0], first[first != 0])
    assert (first != 0).float().mean() == pytest.approx(0.25, abs=0.01)


def test_packnet_says_when_it_is_full(caplog):
    agent = new("packnet", prune=0.001)  # the first lesson claims all of the small second layer
    for task in range(3):
        env = Blocks(task % 2, 16)
        request = LearnRequest(env=env, budget=256, seed=task, actions=(0, 3, 4))
        assert "is full" not in caplog.text
        agent.learn(Lesson(request=request, opening=env.reset()[0], revise=None, probe=None))
    assert "PackNet is full after 2 lessons" in caplog.text


def test_strategies_combine_and_log_with_their_steps():
    run = both_tasks("clear+ewc", capacity=512)
    assert min(run.learned) > 0.95 and run.remembered > 0.95
    assert "ewc/importance" in run.stored[0] and "clear/0/actions" in run.stored[0]["buffer"]
    steps = [note["steps"] for note in run.notes if {"ewc_penalty", "clear_drift"} <= set(note)]
    assert len(steps) > 5 and steps == sorted(set(steps)) and steps[-1] == BUDGET // 16 * 16


def test_options_reach_the_strategy_that_has_them(dell):
    both = ["bench", "--strategy", "ewc", "--strategy", "clear", "--dry-run"]
    ewc, clear = dell.json(*both, "--set", "agent.strength=3", "--set", "clear.cloning=2")["config"]["strategies"]
    assert (ewc["options"]["strength"], clear["options"]["cloning"]) == (3, 2)
    assert "no such strategy" in dell.refuses(*both, "--set", "packnet.prune=0.5")
    assert "--method finetune" in dell.refuses(*both, "--method", "sprite")
    assert "no choice of network" in dell.refuses("bench", "--method", "ego", "--network", "mlp", "--dry-run")


def from_the_manual(heading, name):
    """Save a section's code and its registry file, as the manual says to."""
    manual = (ROOT / "docs" / "plugins.md").read_text().partition(heading)[2]
    code, registry = (re.search(rf"```{kind}\n(.*?)```", manual, re.DOTALL)[1] for kind in ("python", "toml"))
    assert len((code + registry).splitlines()) < 40
    Path(f"{name}.py").write_text(code)
    Path(f"{name}.toml").write_text(registry)
    return f"{name}.toml"


def test_the_manuals_network_grows_and_forgets_nothing(dell):
    registry = from_the_manual("## A network of your own", "columns")
    assert "passes" in dell("plugins", "check", "columns", "--registry", registry)
    columns = catalogue().component("network", "columns").load()
    for strategies in ("", "ewc+packnet"):
        run = both_tasks(strategies, network=columns)
        assert min(run.learned) > 0.95 and run.remembered > 0.95
        assert [len(run.agent.network_for(task).columns) for task in (0, 1)] == [1, 2]


def test_the_manuals_strategy_changes_what_is_learned(dell):
    registry = from_the_manual("## A strategy of your own", "modest")
    assert "passes" in dell("plugins", "check", "modest", "--registry", registry)
    free, modest = (both_tasks("modest", weight=weight).notes[-1] for weight in (0, 10))
    assert modest["largest_value"] < free["largest_value"] / 2


def test_an_agent_that_swaps_layers_is_told_how_to_grow(dell):
    Path("swapper.py").write_text(
        "import torch\nfrom dellcli.rl import SharedNetworkAgent\n"
        "class Swapper(SharedNetworkAgent):\n"
        "    def before_lesson(self, network):\n"
        "        if self.memory: network.second[2] = torch.nn.Tanh()"
    )
    Path("swapper.toml").write_text('agents.swapper = "swapper:Swapper"')
    result = dell.run("plugins", "check", "swapper", "--registry", "swapper.toml")
    assert result.exit_code == 1 and "Subclass dellcli.rl.Network" in result.stdout


def test_the_trainer_learns_in_a_plain_loop_with_one_environment_and_no_budget():
    learner, env = new("").learner, Blocks(0, 1)
    learner.options = learner.options.model_copy(update={"replay_mb": 1})
    with seeded(0):
        trainer = learner.trainer((0, 3, 4))
        frames, _ = env.reset()
        for _ in range(7000):
            frames, rewards, terminated, truncated, _ = env.step(trainer.act(frames))
            trainer.observe(float(rewards[0]), bool(terminated[0]), bool(truncated[0]))
    env = Blocks(0, 400)
    assert env.step(learner.actor(trainer.policy(), 0)(env.reset()[0], np.ones(400, bool)))[1].mean() > 0.95
    assert not trainer.done and trainer.replay.length < trainer.replay.added
