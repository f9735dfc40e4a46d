"""The rules by which experience adds up, apart from any game."""

import numpy as np
import pytest
from torch import nn

from dellcli.agent.deployed.practice import BLIND, Practice
from dellcli.agent.experience import LOOKS, MARGIN, MOST_MILESTONES, RISK, Experience, Trial
from dellcli.rl import ReplayOptions
from dellcli.rl.qlearning.adamw import AdamW
from dellcli.rl.qlearning.schedule import LessonSchedule
from dellcli.training.practise import most_promising

pytestmark = pytest.mark.fast

# Each has a deviation of 1.
SCORES = {
    "normal": lambda rng, count: rng.normal(size=count),
    "skewed": lambda rng, count: rng.exponential(size=count),
    "all or nothing": lambda rng, count: 2.0 * rng.integers(2, size=count),
}


def wins(experience, draw, lead, rng):
    stored, challenger = draw(rng, LOOKS[-1]).tolist(), (draw(rng, LOOKS[-1]) + lead).tolist()
    for look in LOOKS:
        trial = Trial(stored=stored[:look], challenger=challenger[:look])
        if verdict := trial.verdict(experience.trials_lost):
            experience.note_trial(trial, verdict)
            return verdict == "won"
    raise AssertionError("The trial never ended.")


@pytest.mark.parametrize("scores", SCORES)
def test_a_long_life_of_worse_challengers_seldom_replaces_a_policy(scores):
    rng = np.random.default_rng(0)
    lives = [Experience() for _ in range(400)]
    harmed = [any(wins(life, SCORES[scores], -MARGIN, rng) for _ in range(40)) for life in lives]
    assert np.mean(harmed) < RISK


@pytest.mark.parametrize(("lead", "trials_lost", "least"), [(0.7, 0, 0.8), (1.5, 20, 0.95)])
def test_a_better_challenger_wins(lead, trials_lost, least):
    rng = np.random.default_rng(0)
    won = [wins(Experience(trials_lost=trials_lost), SCORES["normal"], lead, rng) for _ in range(200)]
    assert np.mean(won) > least


@pytest.mark.parametrize(("challenger", "verdict"), [(6, "won"), (5, "lost"), (4, "lost")])
def test_scores_that_never_vary_are_judged_too(challenger, verdict):
    assert Trial(stored=[5] * 8, challenger=[challenger] * 8).verdict(0) == verdict


@pytest.mark.parametrize(("seen", "scores"), [(10, [2 * BLIND]), (0, [])])
def test_an_episode_counts_in_a_trial_unless_none_of_it_could_be_made_out(seen, scores):
    practice = Practice(Experience(trial=Trial()), stored=None, contender=None)
    for step in range(2 * BLIND):
        practice.take_turn(opens_episode=step == 0, can_see=step < seen)
        practice.observe(1, has_ended=step == 2 * BLIND - 1, is_play=True)
    assert practice.experience.trial.stored == scores


def test_a_long_record_keeps_its_first_score_and_its_latest():
    experience = Experience()
    for experience.steps in range(10 * MOST_MILESTONES):
        experience.note_score([experience.steps])
    scores = [each.score for each in experience.milestones]
    assert len(scores) <= MOST_MILESTONES and (scores[0], scores[-1]) == (0, experience.steps)


def test_spare_time_goes_where_scores_are_rising():
    rising, stalled = Experience(steps=300_000, gain=2), Experience(steps=200_000, gain=-1)
    assert most_promising({"stalled": stalled, "rising": rising}) == "rising"
    assert most_promising({"rising": rising, "untried": Experience(steps=100_000)}) == "untried"
    rising.steps = 10**7
    assert most_promising({"rising": rising, "stalled": stalled}) == "stalled"


def test_a_second_lesson_ends_as_one_long_lesson_would():
    options = ReplayOptions()
    second, long = LessonSchedule(options, 100_000, 200_000), LessonSchedule(options, 0, 200_000)
    assert second.share(50_000) == long.share(150_000)
    for setting in (LessonSchedule.learning_rate, LessonSchedule.discount, LessonSchedule.epsilon):
        assert setting(second, 0.75) == setting(long, 0.75)
    assert second.epsilon(second.share(0)) <= options.epsilon < long.epsilon(long.share(0))


def test_an_experienced_task_looks_further_ahead_and_changes_more_slowly():
    options = ReplayOptions()
    first, third = LessonSchedule(options), LessonSchedule(options, 200_000, 300_000)
    assert first.discount(1) == pytest.approx(options.gamma) and third.discount(1) > options.gamma
    assert third.learning_rate(1) < first.learning_rate(1) and third.averaging(1) < first.averaging(1)
    assert third.weight_decay(1) > first.weight_decay(1) == options.weight_decay


def test_practice_after_a_short_lesson_explores_no_more_than_that_did_in_the_end():
    practice = LessonSchedule(ReplayOptions(), 5000, 105_000, is_practice=True)
    assert practice.epsilon(practice.share(0)) == ReplayOptions().epsilon


def test_weights_decay_towards_their_anchor():
    layer = nn.Linear(3, 2)
    optimiser = AdamW(layer, damping=0)
    anchor = layer.weight.detach().clone()
    optimiser.set_anchor()
    layer.weight.data += 1
    for _ in range(100):
        optimiser.zero_grad()
        (0 * layer.weight.sum()).backward()
        optimiser.step(lr=0.1, weight_decay=1)
    assert layer.weight.allclose(anchor, atol=1e-3)
