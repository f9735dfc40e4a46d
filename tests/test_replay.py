import copy
from contextlib import closing

import numpy as np
import pytest
import torch
from conftest import untrained
from hypothesis import given
from hypothesis import strategies as st

from dellcli.envs.installed import game_actions
from dellcli.envs.play import Divisible, play
from dellcli.envs.vector import GameEnv
from dellcli.interfaces import LearnRequest
from dellcli.rl import LookAheadNetwork, Player, QNetwork, Replay, action_mask
from dellcli.rl.networks.coding import encode, fit_coding, unpack
from dellcli.rl.networks.sparse import SparseCodes, centred_product
from dellcli.rl.player.lookahead import LookAheadPass
from dellcli.rl.player.stalls import Stalls
from dellcli.rl.policy import as_arrays
from dellcli.rl.qlearning.adamw import EPSILON, AdamW
from dellcli.rl.qlearning.algorithm import q_targets
from dellcli.rl.qlearning.replay import Segments
from dellcli.runtime.compute import seeded


def sparse_codes(rows, seed=0):
    with seeded(seed):
        return (torch.randint(-127, 128, (rows, 40)) * (torch.rand(rows, 40) < 0.2)).to(torch.int8)


@given(st.integers(0, 99), st.lists(st.integers(0, 5), min_size=1, max_size=9))
def test_the_sparse_layer_and_its_gradient_are_the_dense_ones(seed, rows):
    with seeded(seed):
        centre, weight, upstream = torch.randn(40), torch.randn(40, 7, requires_grad=True), torch.randn(len(rows), 7)
    codes, rows = sparse_codes(6, seed), torch.tensor(rows)
    both = centred_product(SparseCodes.of(codes)[rows], centre, weight), (codes[rows] - centre) @ weight
    torch.testing.assert_close(*both, atol=1e-2, rtol=1e-4)
    torch.testing.assert_close(*(torch.autograd.grad(each, weight, upstream) for each in both), atol=1e-2, rtol=1e-4)


def test_a_stored_network_gives_the_values_of_the_trained_one():
    codes, mask = sparse_codes(50), action_mask((0, 1, 3))
    with seeded(0), torch.no_grad():
        trained, stored = QNetwork(40, 16, mask), QNetwork(40, 16, mask)
        trained.standardise(codes)
        trained.head.weight.normal_()
        stored.load(trained.stored())
        values = trained(SparseCodes.of(codes))[..., [0, 1, 3]]
        assert (stored(SparseCodes.of(codes))[..., [0, 1, 3]] - values).abs().max() < 0.03 * values.std()


def test_targets_against_returns_worked_by_hand():
    """Three environments: one plays on, one loses a life, and one runs out of time, at the first of two decisions."""
    values = torch.tensor([[10.0, 6], [20, 0], [40, 0]]).expand(3, -1, -1)
    terminated, truncated = torch.tensor([[[0, 0], [1, 0], [0, 0]], [[0, 0], [0, 0], [1, 0]]]).bool()
    segments = Segments(None, torch.tensor([[1, 0]] * 3), None, terminated, truncated)
    found = q_targets(values, segments, torch.ones(3, 2), gamma=0.5, decay=0.5, gap=0.25)
    assert found.tolist() == [[1 + 0.5 * (10 + 10.5) - 1, 21], [1 - 1, 21], [1 + 5 - 1, 21]]


@pytest.mark.parametrize(("second_action", "target"), [(0, 0), (1, 100)])
def test_what_follows_a_bad_action_is_not_held_against_the_one_before(second_action, target):
    values = torch.tensor([[[0.0, 0], [100, 0], [0, 0]]])
    no = torch.zeros(1, 2, dtype=torch.bool)
    segments = Segments(None, torch.tensor([[0, second_action]]), None, no, no)
    assert q_targets(values, segments, torch.zeros(1, 2), gamma=1, decay=1, gap=0, cut=1)[0, 0] == target


@given(st.integers(2, 40))
def test_the_replay_is_bounded_and_its_segments_never_cross_the_newest_state(count):
    replay, no = Replay(2, 1, 10), torch.zeros(2, dtype=torch.bool)
    for step in range(count):
        replay.add(torch.full((2, 1), step), torch.full((2,), step), torch.zeros(2), no, no)
    segments = replay.sample(200, 4, np.random.default_rng(0))
    steps = segments.codes[..., 0]
    assert (steps.diff() == 1).all() and torch.equal(steps[:, 1:].long(), segments.actions)
    assert (steps.min(), steps.max()) == (max(count - 10, 0), count - 1)


@given(st.integers(0, 99), st.sampled_from([1, 8, 511, 512, 513, 1100]), st.sampled_from([0, 0.02, 1]))
def test_the_replay_gives_back_the_codes_that_it_was_given(seed, inputs, share):
    with seeded(seed):
        codes = (torch.randint(-128, 128, (5, 1, inputs)) * (torch.rand(5, 1, inputs) < share)).to(torch.int8)
    replay, no = Replay(1, inputs, 5), torch.zeros(1, dtype=torch.bool)
    for each in codes:
        replay.add(each, no.long(), no.float(), no, no)
    assert torch.equal(replay.sample(2, 4, np.random.default_rng(0)).codes, codes.transpose(0, 1).expand(2, -1, -1))


def test_without_damping_the_optimiser_takes_the_steps_of_torchs_adamw():
    codes = sparse_codes(50).float()
    ours = QNetwork(40, 16, action_mask((0, 1, 3)))
    theirs = copy.deepcopy(ours)
    optimisers = AdamW(ours, 0), torch.optim.AdamW(theirs.parameters(), 0.01, eps=EPSILON, weight_decay=0.5)
    for _ in range(5):
        for network, optimiser in zip((ours, theirs), optimisers, strict=True):
            optimiser.zero_grad()
            (network(codes)[..., 1] - codes[:, :4]).square().mean().backward()
        optimisers[0].measure_floors()
        optimisers[0].step(0.01, 0.5)
        optimisers[1].step()
    assert ours.head.weight.any()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_play_that_shows_nothing_new_is_stalled():
    """One screen flickers round a gauge that creeps. On the other a ball flies, between flashes of its shade."""
    stalls, seen = Stalls(), []
    for step in range(200):
        frames = np.zeros((2, 210, 160), np.uint8)
        frames[0, 50:60, 20 + step % 3 : 40] = frames[0, 200:205, : step // 25] = 200
        frames[1] = 200 * (step % 40 == 0)
        frames[1, step : step + 2, 80] = 200
        seen.append(stalls(frames, np.full(2, step == 199)))
    assert np.array(seen)[100:199, 0].all() and not np.any(seen, 0)[1] and not seen[199].any()


def test_a_stalled_player_explores_and_a_policy_of_the_release_does_not():
    def share_of_other_actions(policy):
        player = Player({"mask": np.zeros(18)} | policy, lambda frames, reset: frames, lambda *_: np.eye(18)[[0]], 1, 0)
        return np.mean([player(np.zeros((1, 84, 84), np.uint8), np.zeros(1, bool))[0] != 0 for _ in range(600)])

    assert share_of_other_actions({"hold": 1}) > 0.4 and share_of_other_actions({}) < 0.03


@pytest.fixture(scope="module")
def learner():
    return untrained(settings={"learner.envs": 2}).agent.parts.learner


def learn(learner, game="AirRaid", **more):
    with closing(GameEnv(game, 2, full_screen=True)) as env, seeded(0):
        env.reset(seed=0)
        return learner.learn(LearnRequest(env=env, budget=800, seed=0, actions=game_actions(game), **more))


def test_a_policy_is_small_and_the_same_on_any_threads(learner):
    """AirRaid has the tallest screen, and so the largest calibration."""
    one, two = learn(learner), learn(learner, threads=2)
    assert sum(tensor.nbytes for tensor in one.values()) < 550_000 and one["encoder.background"].shape == (250, 160)
    torch.testing.assert_close(one, two, atol=0, rtol=0)


def test_a_bad_calibration_is_fitted_again_during_the_lesson(learner, monkeypatch):
    """The first fit is shown the wrong actions, so it finds no player."""
    calibrate, notes = learner.encoder.calibrate, []
    monkeypatch.setattr(learner.encoder, "calibrate", lambda frames, actions, _: calibrate(frames, 0 * actions, {}))
    monkeypatch.setattr("dellcli.rl.qlearning.trainer.WARM_UP", 600)
    with closing(GameEnv("Kaboom", 2, full_screen=True)) as env, seeded(0):
        frames, _ = env.reset(seed=0)
        trainer = learner.trainer(game_actions("Kaboom"), envs=2, progress=notes.append)
        while trainer.steps < 1300:
            assert not (trainer.warmed_up and trainer.steps < 1190 and trainer.fitted["encoder.levels"].any())
            frames, rewards, terminated, truncated, info = env.step(trainer.act(frames))
            trainer.observe(rewards, terminated, truncated, info["lives"])
    assert notes == [{"steps": 1200, "recalibrated": 1}] and trainer.policy()["encoder.moves"][2, 1] > 0
    assert trainer.replay.added < 400


@pytest.mark.parametrize("knows_better", [True, False])
def test_a_later_lesson_starts_again_for_a_better_calibration_and_not_for_a_doubt(learner, monkeypatch, knows_better):
    earlier, notes = learn(learner), []
    calibrate = learner.encoder.calibrate

    def other(frames, actions, _):
        return calibrate(frames, actions, {})

    monkeypatch.setattr(learner.encoder, "calibrate", other)
    monkeypatch.setattr(learner.encoder, "recalibrate", other if knows_better else lambda *_: None)
    monkeypatch.setattr("dellcli.rl.qlearning.trainer.WARM_UP", 100)
    learn(learner, initial=earlier, experience=800, progress=notes.append)
    assert any("recalibrated" in note for note in notes) == knows_better


@pytest.mark.parametrize(("ours", "chance"), [(1, 2), (2, 1)])
def test_a_policy_that_probes_under_random_play_gives_way_to_it(learner, ours, chance, monkeypatch):
    monkeypatch.setattr("dellcli.rl.qlearning.learner.PROBED_BUDGET", 0)
    probes = iter([chance, ours])
    actor = learner.actor(learn(learner, "Pong", probe=lambda actor: next(probes)), 0)
    actions = actor(np.zeros((600, 210, 160), np.uint8), np.ones(600, bool))
    assert set(actions) <= set(game_actions("Pong")) and (np.bincount(actions).max() < 150) == (ours < chance)


@pytest.mark.parametrize(("shortfall", "is_dropped"), [(1, False), (1000, True)])
def test_a_probe_that_is_within_noise_of_random_play_does_not_cost_the_policy(
    learner, shortfall, is_dropped, monkeypatch
):
    monkeypatch.setattr("dellcli.rl.qlearning.learner.PROBED_BUDGET", 0)
    probes = iter([2000, 2000 - shortfall])
    with closing(GameEnv("MsPacman", 2, max_frames=480, full_screen=True)) as env:
        env.reset(seed=0)
        actions = game_actions("MsPacman")
        request = LearnRequest(env=env, budget=1600, seed=0, actions=actions, probe=lambda actor: next(probes))
        assert ("at_random" in learner.learn(request)) == is_dropped


@pytest.mark.parametrize(("chance", "probes"), [(-1, 1), (10**6, 2)])
def test_a_policy_is_not_probed_if_all_its_latest_episodes_beat_random_play(learner, chance, probes, monkeypatch):
    monkeypatch.setattr("dellcli.rl.qlearning.learner.PROBED_BUDGET", 0)
    asked = []
    with closing(GameEnv("MsPacman", 2, max_frames=480, full_screen=True)) as env:
        env.reset(seed=0)
        probe = lambda actor: asked.append(actor) or chance  # noqa: E731
        learner.learn(LearnRequest(env=env, budget=1600, seed=0, actions=game_actions("MsPacman"), probe=probe))
    assert len(asked) == probes


@pytest.mark.parametrize(("share", "measures"), [(0.1, 0), (1.0, 0), (0.1, 5)])
def test_the_compiled_pass_chooses_as_the_network_does(share, measures):
    """Sparse inputs and dense ones are coded differently."""
    with seeded(0), torch.no_grad():
        inputs, last = torch.randn(300, 50) * (torch.rand(300, 50) < share), torch.randint(18, (300,))
        inputs = torch.cat([inputs, torch.rand(300, 9 * measures)], 1)
        fitted = {"look_ahead": torch.tensor(measures + 3)} if measures else {}
        fitted |= fit_coding(fitted, inputs, last)
        codes = encode(fitted, inputs, last)
        network = LookAheadNetwork(
            codes.shape[1], 16, action_mask((0, 1, 3, 4, 11)), None, 0, measures and measures + 3
        )
        network.standardise(codes)
        for parameter in network.parameters():
            parameter.add_(0.3 * torch.randn_like(parameter))
        policy = fitted | network.stored()
        network.load(policy)
        expected = network(unpack(fitted, codes)).sum(1).argmax(1)
    assert len(expected.unique()) > 2
    assert LookAheadPass(as_arrays(policy))(inputs.numpy(), last.numpy()).argmax(1).tolist() == expected.tolist()


@pytest.mark.parametrize("changed", [{}, {"at_random": torch.tensor(True)}, {"look_head.weight": 0, "head.weight": 0}])
def test_episodes_score_the_same_whether_they_are_played_together_or_on_each_core(learner, changed):
    """Without its heads the policy holds one action, and so stalls. Breakout's episodes differ in length."""
    policy = learn(learner, "Breakout")
    policy |= {name: policy[name] * 0 if name in policy else value for name, value in changed.items()}

    def played(actor, threads):
        steps = []
        return play("Breakout", actor, 3, 5, threads, 4000, full_screen=True, advance=steps.append), steps

    whole = learner.actor(policy, 1)
    together = played(lambda frames, reset: whole(frames, reset), 1)
    assert isinstance(whole, Divisible) and together[1][0] < 3 * 1000
    assert played(learner.actor(policy, 1), 1) == played(learner.actor(policy, 1), 2) == together


def test_the_look_ahead_gives_a_games_actions_the_terms_that_they_have_among_all_eighteen():
    used = [0, 1, 4, 5, 12, 17]
    with seeded(0):
        networks = [LookAheadNetwork(8 + 9 * 6, 16, action_mask(each), look_ahead=6) for each in (used, range(18))]
        torch.nn.init.normal_(networks[0].look_head.weight)
        networks[1].load_state_dict(networks[0].state_dict())
        codes = torch.randint(128, (5, 8 + 9 * 6)).float()
    few, every = (each.direction_terms(codes, each.features(codes))[..., used] for each in networks)
    torch.testing.assert_close(few, every)
    assert few.std(2).mean() > 0.1
