"""The rivals on two tiny tasks, in which the same blocks call for opposite moves."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from blocks import BUDGET, Blocks, both_tasks, new, success, teach
from conftest import ROOT

from dell_builtin.networks.cnn import Cnn
from dell_builtin.networks.columns import columns_of
from dell_builtin.strategies.options import RedoOptions
from dell_builtin.strategies.redo import Redo
from dellcli import DellError
from dellcli.interfaces import LearnRequest, Lesson
from dellcli.registry.catalogue import catalogue
from dellcli.rl import LookAheadNetwork, Minibatch, Network, Plasticity, QLearning, QNetwork, ReplayOptions, Strategy
from dellcli.runtime.compute import seeded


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
        assert "is full" not in caplog.text
        teach(agent, task, 256)
    assert "PackNet is full after 2 lessons" in caplog.text


def test_l2_remembers_only_by_learning_nothing_new():
    """The control: with one importance for all weights, it cannot do what EWC does."""
    run = both_tasks("l2", strength=0.01)
    assert run.remembered > 0.95 and run.learned[1] < 0.6
    assert run.stored[1].keys() == both_tasks("").stored[1].keys()
    torch.testing.assert_close(run.stored[0]["network"], both_tasks("").stored[0]["network"], atol=0, rtol=0)


def size(groups):
    return sum(tensor.nbytes for tensors in groups.values() for tensor in tensors.values())


def growth(run):
    """Over that of the plain network, in such networks."""
    plain = both_tasks("").stored
    added = size(run.stored[1]) - size(run.stored[0]) - (size(plain[1]) - size(plain[0]))
    return added / size({"network": plain[0]["network"]})


def test_progressive_grows_by_a_column_and_leaves_the_old_one_exactly_as_it_was():
    run = both_tasks("progressive")
    assert min(run.learned) > 0.95 and run.remembered > 0.95
    first, second = (groups["network"] for groups in run.stored)
    assert all(torch.equal(second[name], first[name]) for name in first)
    assert growth(run) > 1


@torch.no_grad()
def test_a_new_column_reads_the_old_one():
    network = both_tasks("progressive").agent.network_for(1)
    codes = 8 * torch.randn(16, network.inputs, generator=torch.Generator().manual_seed(0))
    before = network(codes)
    network.columns[0].weight.neg_()
    assert (network(codes) - before).abs().max() > 0.01


@pytest.mark.parametrize(("name", "options", "most_growth"), [("componet", {}, 2), ("lora", {"rank": 8}, 0.6)])
def test_the_rivals_that_transfer_learn_both_tasks_and_leave_the_first_as_it_was(name, options, most_growth):
    run = both_tasks(name, **options)
    assert min(run.learned) > 0.95 and run.remembered > 0.95
    first, second = (groups["network"] for groups in run.stored)
    assert all(torch.equal(second[key], first[key]) for key in first)
    assert 0 < growth(run) < most_growth


@pytest.mark.parametrize(
    ("name", "options", "reuses"),
    [("componet", {}, True), ("componet", {"proposal": 0}, False), ("lora", {"rank": 8}, True)],
)
def test_the_rivals_that_transfer_play_a_known_task_before_they_learn_it(name, options, reuses):
    agent = new(name, learning={"lr": 1e-9}, **options)
    agent.restore(both_tasks(name, **options).stored[0])
    request = LearnRequest(env=Blocks(0, 16), budget=512, seed=0, actions=(0, 3, 4))
    agent.learn(Lesson(request=request, opening=request.env.reset()[0], revise=None, probe=None))
    env = Blocks(0, 400)
    assert (env.step(agent.actor(1, 0)(env.reset()[0], np.ones(400, bool)))[1].mean() > 0.95) == reuses


def test_a_strategy_is_told_its_task_and_which_earlier_one_looks_the_same():
    class Listener(Strategy):
        def before_lesson(self, network):
            told.append((network.task, network.alike))

    told = []
    agent = new("")
    agent.strategies["listener"] = Listener()
    for game, revise in ((0, None), (1, None), (1, None), (0, 0)):
        request = LearnRequest(env=Blocks(game, 16), budget=256, seed=0, actions=(0, 3, 4))
        agent.learn(Lesson(request=request, opening=request.env.reset()[0], revise=revise, probe=None))
    assert told == [(0, None), (1, None), (2, 1), (0, None)]


def test_progress_and_compress_keeps_both_tasks_in_a_knowledge_base_of_one_size():
    run = both_tasks("progress-compress", strength=3000, samples=128)
    assert min(run.learned) > 0.95 and run.remembered > 0.95
    assert growth(run) == 0 and run.notes[-1]["compress_penalty"] > 0


class Stun(Strategy):
    """Leaves every unit of the first layer dead, so that no gradient reaches it."""

    def before_lesson(self, network):
        network.norm.bias.data.fill_(-10)


def test_redo_revives_a_network_that_could_not_learn():
    found = {}
    for period in (0, 20):
        agent = new("redo", period=period)
        agent.strategies |= {"stun": Stun(), "watch": Plasticity()}
        notes = teach(agent, 0)
        found[period] = (success(agent, 0), notes[-1]["dormant_share"])
    assert found[0][0] < 0.6 and found[0][1] >= 0.5
    assert found[20][0] > 0.95 and found[20][1] < 0.25


@torch.no_grad()
def test_recycling_renews_dead_units_alone_and_changes_no_value():
    with seeded(0):
        network = Cnn(4 * 84 * 84, 0, torch.zeros(18))
        network.head.weight.normal_()
        for layer in network.hidden_layers():
            layer.incoming[1].fill_(1)
            layer.incoming[1][:3] = -100
        algorithm = QLearning(network, ReplayOptions(), {}, 0)
        for each in network.parameters():
            algorithm.optimiser.state[each] = {"exp_avg": torch.ones_like(each), "exp_avg_sq": torch.ones_like(each)}
        codes = torch.randint(256, (4, network.inputs), dtype=torch.uint8)
        algorithm.minibatch = Minibatch(codes, None, None, network(codes))
        first = network.body[0].weight.clone()
        Redo(RedoOptions(threshold=0)).after_step(algorithm)
    torch.testing.assert_close(network(codes), algorithm.minibatch.values)
    assert all(layer.incoming[1].min() > -1 for layer in network.hidden_layers())
    renewed = (network.body[0].weight != first).flatten(1).all(1)
    assert renewed.tolist() == [True] * 3 + [False] * 29
    assert algorithm.optimiser.state[network.body[0].bias]["exp_avg_sq"].tolist() == [0] * 3 + [1] * 29


def test_shrink_and_perturb_comes_before_each_lesson_but_the_first():
    for lesson, shrunk in ((0, 1), (1, 0.4)):
        with seeded(0):
            network = QNetwork(400, 32, torch.zeros(18), lesson=lesson)
            before = network.weight.detach().clone()
            Redo(RedoOptions(shrink=0.4, perturb=0.1)).before_lesson(network)
        noise = network.weight.detach() - shrunk * before
        assert float(noise.std() / before.std()) == pytest.approx(0.1 * lesson, abs=0.005)


def test_redo_joins_a_method_with_columns_and_spares_the_frozen_one():
    agent = new("progressive")
    agent.restore(both_tasks("progressive").stored[0])
    frozen = agent.memory["network"]
    agent.strategies["redo"] = Redo(RedoOptions(period=5, threshold=0.9, shrink=0.4))
    assert any(note.get("redo_recycled_units") for note in teach(agent, 1, 512))
    assert all(torch.equal(agent.memory["network"][name], frozen[name]) for name in frozen)


def test_columns_and_recycling_reach_the_layer_that_looks_ahead():
    with seeded(0):
        network = columns_of(LookAheadNetwork, 0.1)(16 + 9 * 5, 32, torch.zeros(18), lesson=1, look_ahead=5)
        old, newest = network.columns
        algorithm = QLearning(network, ReplayOptions(), {}, 0)
        algorithm.minibatch = Minibatch(8 * torch.randn(64, network.inputs), None, None, None)
        with torch.no_grad():
            newest.look.bias.fill_(-100)
            Redo(RedoOptions()).after_step(algorithm)
            assert newest.look.bias.min() > -1
            newest.look_head.weight.normal_()
            before = network(algorithm.minibatch.codes)
            old.look.weight.neg_()
            assert not torch.allclose(network(algorithm.minibatch.codes), before)


def test_what_cannot_be_combined_is_refused():
    class Bare(Network):
        def build(self):
            self.head = torch.nn.Linear(self.inputs, 18)

    with pytest.raises(DellError, match="Bare needs `hidden_layers`"):
        new("progressive", network=Bare)
    with pytest.raises(DellError, match="Bare needs `hidden_layers`"):
        teach(new("redo", network=Bare), 0, 256)
    with pytest.raises(DellError, match="'packnet' plays with weights of its own"):
        new("progress-compress+packnet")


def test_the_cnn_learns_from_pixels_under_ewc():
    agent = new("ewc", network=Cnn, learning={"replay_ratio": 2, "minibatch": 16, "lr": 1.5e-3}, samples=4)
    teach(agent, 0, 768)
    assert success(agent, 0) > 0.95 and agent.strategies["ewc"].memory["importance"]["body.0.weight"].any()


def test_strategies_combine_and_log_with_their_steps():
    run = both_tasks("clear+ewc", capacity=512)
    assert min(run.learned) > 0.95 and run.remembered > 0.95
    assert "ewc/importance" in run.stored[0] and "clear/0/actions" in run.stored[0]["buffer"]
    steps = [note["steps"] for note in run.notes if {"ewc_penalty", "clear_drift"} <= set(note)]
    assert len(steps) > 5 and steps == sorted(set(steps)) and steps[-1] == BUDGET // 16 * 16


def test_options_reach_the_strategy_that_has_them(dell):
    both = ["bench", "--strategy", "ewc", "--strategy", "clear", "--dry-run"]
    ewc, clear = dell.json(*both, "--set", "ewc.strength=3", "--set", "clear.cloning=2")["config"]["strategies"]
    assert (ewc["options"]["strength"], clear["options"]["cloning"]) == (3, 2)
    assert "Write ewc.strength in place of agent.strength" in dell.refuses(*both, "--set", "agent.strength=3")
    assert "no such strategy" in dell.refuses(*both, "--set", "packnet.prune=0.5")
    assert "--method finetune" in dell.refuses(*both, "--method", "sprite")
    assert "no choice of network" in dell.refuses("bench", "--method", "ego", "--network", "mlp", "--dry-run")


def from_the_manual(heading, name):
    """Save a section's code and its registry file, as the manual says to."""
    manual = (ROOT / "docs" / "plugins.md").read_text().partition(heading)[2]
    code, registry = (re.search(rf"```{kind}\n(.*?)```", manual, re.DOTALL)[1] for kind in ("python", "toml"))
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
