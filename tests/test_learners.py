import re
from contextlib import closing
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
import torch
from conftest import ROOT, TINY, training, untrained

from dellcli import DellError
from dellcli.envs.budget import StepBudget
from dellcli.envs.vector import GameEnv
from dellcli.experiments.single_game import learn_single_game
from dellcli.interfaces import LearnRequest, ignore
from dellcli.rl import PpoOptions, Rollout
from dellcli.rl.ppo.algorithm import estimate_advantages
from dellcli.runtime.compute import seeded


class Sides:
    """A block stands left or right, and the stick must point to it. No fixed action earns over a half."""

    def __init__(self, num_envs, mirrored=False):
        self.num_envs, self.rng, self.steps, self.mirrored = num_envs, np.random.default_rng(0), 0, mirrored

    def reset(self, **_):
        self.right = self.rng.random(self.num_envs) < 0.5
        return self.frames(), {"lives": np.ones(self.num_envs)}

    def frames(self):
        frames = np.zeros((self.num_envs, 84, 84), np.uint8)
        frames[self.right, 30:50, 55:75] = frames[~self.right, 30:50, 10:30] = 220
        return frames

    def step(self, actions):
        rewards, self.steps = actions == np.where(self.right ^ self.mirrored, 3, 4), self.steps + 1
        ended = np.full(self.num_envs, self.steps % 12 == 0)
        frames, info = self.reset() if ended.all() else (self.frames(), {"lives": np.ones(self.num_envs)})
        return frames, rewards.astype(float), ended, np.zeros_like(ended), info


def learner_of(**choices):
    return untrained(**choices).agent.parts.learner


def learn_sides(learner, budget, mirrored=False, seed=0, **more):
    with seeded(seed):
        return learner.learn(
            LearnRequest(env=Sides(learner.num_envs, mirrored), budget=budget, seed=seed, actions=(0, 3, 4), **more)
        )


def success(learner, policy):
    env, actor = Sides(64), learner.actor(policy, 0)
    actions = actor(env.reset()[0], np.ones(64, bool))
    assert set(actions) <= {0, 3, 4}
    return env.step(actions)[1].mean()


@pytest.mark.parametrize(
    ("choices", "budget"),
    [
        ({"method": "cec"}, 16_000),
        ({"method": "paper"}, 16_000),
        ({"method": "ego"}, 16_000),
        (
            {"method": "ego", "learner": "replay", "settings": {"learner.view": "change", "learner.replay_ratio": 4}},
            6000,
        ),
        ({"encoder": "resnet-vae", "settings": {"learner.replay_ratio": 4}}, 6000),
        ({"method": "sprite"}, 6000),
        ({"method": "cec", "encoder": "sprites"}, 16_000),
        ({"method": "e2e", "settings": {"learner.rollout": 24, "learner.minibatch": 48, "learner.epochs": 2}}, 3200),
    ],
    ids=["grid", "latent", "ego", "replay-change", "replay-ego", "sprite", "ppo-sprites", "e2e"],
)
def test_each_learner_learns_to_look_at_the_screen(choices, budget):
    learner = learner_of(**choices)
    policy = learn_sides(learner, budget)
    assert success(learner, policy) > 0.85
    assert {tensor.dtype for tensor in policy.values() if tensor.is_floating_point()} == {torch.float16}


def test_the_default_learner_learns_a_real_game():
    """Random play averages 497. The bar leaves room for other processors."""
    assert fmean(learn_single_game("KungFuMaster", training(learn_steps=32_000, episodes=8), 0).scores) > 2500


def test_the_manuals_extra_loss_term_changes_what_is_learned(dell, monkeypatch):
    manual = (ROOT / "docs" / "plugins.md").read_text().partition("## Adding a loss term")[2]
    code, registry = (re.search(rf"```{kind}\n(.*?)```", manual, re.DOTALL)[1] for kind in ("python", "toml"))
    Path("calm.py").write_text(code)
    Path("calm.toml").write_text(registry)
    assert "passes" in dell("plugins", "check", "calm", "--registry", "calm.toml")
    free, calm = (learner_of(method="cec", learner="calm", settings={"learner.weight": weight}) for weight in (0, 10))
    assert success(free, learn_sides(free, 8000)) > 0.85 > 0.65 > success(calm, learn_sides(calm, 8000))


def test_a_useful_known_policy_is_reused_and_a_harmful_one_is_not():
    learner, notes = learner_of(method="cec"), []
    known = {0: learn_sides(learner, 16_000, mirrored=True), 1: learn_sides(learner, 16_000)}
    assert success(learner, learn_sides(learner, 4000, known=known, progress=notes.append)) > 0.85
    learn_sides(learner, 4000, known={0: known[0]}, progress=notes.append)
    assert [note["started_from"] for note in notes if "started_from" in note] == [[1], []]


def test_a_policy_that_wins_its_trial_by_luck_is_seldom_reused():
    """Each of the three plays at random, so one of them has the best mean in most trials."""
    learner, notes = learner_of(method="cec"), []
    known = dict.fromkeys(range(3), learner.blank(0))
    for seed in range(12):
        learn_sides(learner, 2048, seed=seed, known=known, progress=notes.append)
    assert sum(bool(note.get("started_from")) for note in notes) <= 3


def test_an_end_stops_the_return_and_a_time_limit_does_not():
    rewards, values = torch.ones(2, 3), torch.full((2, 3), 10.0)
    lost, cut = torch.tensor([[[0, 1, 0], [0, 0, 0]], [[0, 0, 1], [0, 0, 0]]]).bool()
    found = estimate_advantages(rewards, values, torch.full((3,), 20.0), lost, cut, gamma=0.5, decay=1)
    assert found[0].tolist() == [-3.5, -9, -4]


def test_a_lost_life_is_an_end_but_not_a_reset():
    with closing(GameEnv("Breakout", 1)) as env:
        env.reset(seed=0)
        rollout, ends = Rollout(LearnRequest(env=env, budget=10_000, seed=0, actions=(1,)), PpoOptions()), 0
        for _ in range(rollout.decisions_left):
            ends += int(rollout.step(torch.tensor([1]))[1])
            if rollout.reset:
                break
    assert ends == 5


def test_a_learner_cannot_overspend():
    with closing(StepBudget("Pong", 2)) as env, pytest.raises(DellError, match="past its budget"):
        env.start(3, 0, ignore)
        env.reset()
        env.step([0, 0])
        env.step([0, 0])


@pytest.mark.parametrize("repeat", [1, 2, 8])
def test_the_replay_learner_takes_the_smallest_budget_that_is_allowed(repeat):
    learner = learner_of(settings={"learner.repeat": repeat})
    env = Sides(learner.num_envs)
    policy = learner.learn(LearnRequest(env=env, budget=16 * learner.num_envs, seed=0, actions=(0, 3, 4)))
    assert env.steps == 16
    # The heads start at zero. Two decisions are all warm-up, and any more pay for an update.
    assert policy["head.weight"].any() == (repeat < 8)


def test_ppo_takes_a_last_rollout_of_one_decision():
    learner = learner_of(method="cec", settings={"learner.envs": 1})
    assert learn_sides(learner, 258)["weight"].any()


@pytest.mark.parametrize("method", ["sprite", "ego"])
def test_a_diverging_learner_stops_with_a_message(dell, spec, method):
    assert "lower learner.lr" in dell.refuses(
        "bench", "--spec", spec, *TINY, "--method", method, "--set", "learner.lr=1e30"
    )


@pytest.mark.parametrize(
    ("settings", "budget"),
    [
        ({"algorithm": "PPO", "lr": 1e-3, "gamma": 0.1, "envs": 4}, 6001),
        ({"algorithm": "A2C", "lr": 5e-2, "gamma": 0.1, "envs": 4}, 3003),
        ({"algorithm": "DQN", "lr": 1e-3, "gamma": 0.1}, 1501),
        ({"algorithm": "DQN", "lr": 3e-4, "gamma": 0.1, "input": "frames"}, 701),
    ],
)
def test_stable_baselines3_learns_within_a_budget_that_ends_in_mid_rollout(settings, budget):
    options = {f"learner.{key}": value for key, value in ({"input": "embedding"} | settings).items()}
    learner, notes = learner_of(method="cec", learner="sb3", settings=options), []
    policy = learn_sides(learner, budget, progress=notes.append)
    assert success(learner, policy) > 0.8 and any("loss" in key for key in notes[-1])


def test_a_warm_start_plays_well_from_its_first_steps():
    learner = learner_of(method="ego", learner="replay", settings={"learner.repeat": 1, "learner.view": "plain"})
    source = learn_sides(learner, 2048)
    assert success(learner, learn_sides(learner, 80, seed=1, known={4: source}, alike=4)) > 0.95
    unrelated, alone = (learn_sides(learner, 80, seed=1, known=known) for known in ({4: source}, {}))
    torch.testing.assert_close(unrelated, alone, atol=0, rtol=0)
