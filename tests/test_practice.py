"""An agent gets better at the games that it knows, and never worse."""

import shutil
from pathlib import Path

import pytest
from catch import Catch, policy, turns
from conftest import BUDGET, ROOT, TINY, untrained

import dellcli
from dellcli.agent.deployed import practice
from dellcli.agent.experience import Trial
from dellcli.agent.saved import SavedAgent
from dellcli.interfaces import StepwiseRequest
from dellcli.training.lesson import Teacher


def stored(folder="agent"):
    return SavedAgent.load(Path(folder))


def skill(folder):
    return Catch(1).play(dellcli.load_agent(folder), 720)[0]


@pytest.fixture
def early_trials(monkeypatch):
    for module in ("statistics", "deployed.scheduler"):
        monkeypatch.setattr(f"dellcli.agent.{module}.STRETCH", 12)
    monkeypatch.setattr("dellcli.agent.statistics.Observer.moves_otherwise", lambda self, usual: False)
    monkeypatch.setattr(practice, "SOONEST", 4500)


def test_ordinary_play_improves_a_weak_policy_through_a_restart(dell, early_trials):
    untrained().save(Path("agent"))
    agent = dellcli.load_agent("agent", learn=True, learn_steps=600)
    Catch(1).play(agent, 720)
    agent.save()
    weak, before = skill("agent"), policy("agent", 0)
    game = Catch(1)
    while agent.practising != "contender":
        game.play(agent, 120)
        assert game.steps < 6000
    agent.save()
    assert policy("agent", 0) == before and stored().contenders
    agent = dellcli.load_agent("agent", learn=True, learn_steps=600)
    Catch(1).play(agent, 2880)
    agent.save()
    assert turns(agent) == [(0, "screen")] and not agent.learning
    assert skill("agent") > weak + 0.3
    (task,) = dell.json("agent", "info", "agent")["tasks"]
    first, *_, last = task["milestones"]
    assert task["experience"] > 7500 and last["steps"] > first["steps"] and last["score"] > first["score"]
    assert "Scores over time" in dell("agent", "info", "agent")


def test_a_challenger_that_has_gone_bad_never_takes_the_policys_place(catcher, early_trials):
    folder = shutil.copytree(catcher, Path("agent"))
    saved = stored()
    spoilt = saved.restore()
    spoilt.play_at_random(0)
    saved.keep_draft(spoilt, 0)
    saved.put_on_trial(0)
    saved.drop_draft(0)
    saved.manifest.experience_of(0).trial = Trial()
    saved.save(folder)
    agent = dellcli.load_agent(folder, learn=True, learn_steps=6000)
    Catch(1).play(agent, 2880)
    agent.save()
    assert stored().manifest.experience[0].trials_lost == 1 and not stored().contenders
    assert policy(folder, 0) == policy(catcher, 0)


def test_an_agent_that_is_not_to_practise_stores_nothing_more(catcher):
    agent = dellcli.load_agent(shutil.copytree(catcher, "agent"), learn=True, learn_steps=6000, practise=False)
    Catch(1).play(agent, 400)
    agent.save()
    assert agent.practising is None and stored().sizes() == stored(catcher).sizes()


@pytest.mark.parametrize(("points", "outcome"), [(9, "replaced"), (5, "kept"), (1, "kept")])
def test_a_further_lesson_replaces_the_policy_only_if_it_wins_its_trial(dell, agent, monkeypatch, points, outcome):
    first = stored(agent).agent.policies[0]

    def play_by(self, actor, full_screen, seed, episodes, advance):
        advance(1000)
        agent, (task,) = actor.func.__self__, actor.args
        return [5 if agent.policies[task]["bias"].equal(first["bias"]) else points] * episodes

    monkeypatch.setattr(Teacher, "_play_by", play_by)
    before, steps = policy(agent, 0), stored(agent).manifest.experience[0].steps
    assert dell.json("agent", "learn", agent, "SpaceInvaders", *TINY)["outcome"] == outcome
    saved = stored(agent)
    assert (policy(agent, 0) == before) == bool(saved.drafts) == (outcome == "kept")
    assert saved.manifest.experience[0].steps == steps + 512


def test_a_lesson_that_goes_on_learns_from_its_first_steps(catcher):
    request = StepwiseRequest(budget=100_000, seed=0, actions=(0, 3, 4), task=0, experience=6000)
    lesson, game = stored(catcher).restore().open_lesson(request), Catch(1)
    for game.steps in range(300):
        lesson.act(game.screen(), game.steps == 0)
        lesson.observe(0, False, False, 0)
    assert lesson.trainer.algorithm.updates


def test_practise_takes_the_known_games_in_turn_and_goes_on_when_it_is_repeated(dell, agent):
    lessons = [dell.json("agent", "practise", agent, "--minutes", 0.001, *BUDGET)["lessons"] for _ in range(2)]
    assert sorted(lesson["game"] for (lesson,) in lessons) == ["Assault", "SpaceInvaders"]
    tasks = dell.json("agent", "info", agent)["tasks"]
    assert [len(task["milestones"]) for task in tasks] == [2, 2] and {task["experience"] for task in tasks} == {1024}


def test_a_policy_that_the_release_stored_can_practise(dell):
    folder = shutil.copytree(ROOT / "tests" / "formats" / "v3" / "agent", Path("agent"))
    before = stored().manifest.experience_of(0).steps
    result = dell.json("agent", "learn", folder, "SpaceInvaders", *BUDGET)
    assert result["task"] == 0 and stored().manifest.experience[0].steps == before + 512 > 512


def test_practise_says_why_it_cannot(dell, catcher):
    dell("agent", "new", "new")
    for folder, minutes, cause in [
        ("new", 1, "learned nothing"),
        (catcher, 1, "None of the agent's games is installed: Catch"),
        (shutil.copytree(ROOT / "tests" / "formats" / "v2" / "packnet", "packnet"), 1, "a policy for each game"),
        (catcher, "nan", "above 0"),
        ("nowhere", 1, "nowhere"),
    ]:
        assert cause in dell.refuses("agent", "practise", folder, "--minutes", minutes)
    assert not Path("nowhere").exists()
