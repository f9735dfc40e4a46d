"""Learning as it goes, in small games of the tests' own, which change without a word."""

import pickle
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from catch import Catch, policy, turns
from conftest import training, untrained

import dellcli
from dellcli import DellError
from dellcli.agent import statistics
from dellcli.agent.deployed import scheduler
from dellcli.agent.deployed.layouts import CAPACITY, LayoutDetector, Scenes, layout
from dellcli.agent.deployed.visit import MOST_FRAMES, Visit
from dellcli.agent.saved import SavedAgent
from dellcli.envs.installed import game_actions
from dellcli.envs.play import watch
from dellcli.interfaces import Agent, Learned, StepwiseLesson
from dellcli.training.lesson import Teacher


def blank(folder, **flags):
    untrained(**flags).save(Path(folder))
    return folder


def test_it_learns_a_new_game_and_returns_to_a_known_one_whose_policy_is_untouched(catcher):
    folder = shutil.copytree(catcher, "agent")
    agent = dellcli.load_agent(folder, learn=True, learn_steps=1000)
    assert Catch(1).play(agent, 600)[0] > 0.7  # random play catches three balls in ten
    Catch(4, height=120).play(agent, 600)
    assert agent.learning
    assert Catch(1).play(agent, 600)[0] > 0.7 and (agent.learning, agent.game) == (False, "Catch")
    assert turns(agent) == [(0, "screen"), (1, "screen"), (0, "screen")]
    assert all(change.step % 600 <= 50 for change in agent.changes)
    agent.save()
    assert policy(folder, 0) == policy(catcher, 0)
    histories = SavedAgent.load(Path(folder)).manifest.histories
    assert histories[0].spent is None and 550 < histories[1].spent < 650


def test_a_scene_that_comes_back_is_no_new_game_unless_an_episode_opens_on_it(catcher):
    agent, game, level = dellcli.load_agent(catcher, learn=True), Catch(1), Catch(4).wall
    home = game.wall
    game.play(agent, 300)
    for wall in (level, home, level, home):
        game.wall, game.steps = wall, 121  # no episode ends
        game.play(agent, 100)
    assert turns(agent) == [(0, "screen"), (1, "screen"), (0, "came back")]
    agent.reset()
    Catch(4).play(agent, 60)
    assert agent.task == 1 and agent.learning


def test_a_game_whose_crowd_of_sprites_is_gone_is_still_that_game():
    agent, game = dellcli.load_agent(blank("agent"), learn=True), Catch(1)
    game.wall[:] = 0
    game.wall[92:] = game.wall[:, :4] = 90
    bare = game.wall.copy()
    for step in range(100):
        game.wall = bare.copy()
        game.wall[:44, 4:] = np.roll(Catch(6).wall[:44, 4:], (step // 4, step), (0, 1))
        game.steps = 0
        game.play(agent, 12)
    game.wall = bare
    game.play(agent, 100)
    assert turns(agent) == [(0, "screen")]
    Catch(4).play(agent, 50)
    assert len(turns(agent)) == 2


def test_a_variant_that_pays_less_gets_a_task_of_its_own_and_not_the_name(dell, catcher, monkeypatch):
    for module in (statistics, scheduler):
        monkeypatch.setattr(module, "STRETCH", 36)
    monkeypatch.setattr(statistics, "MARGIN", 1)  # the paddle's motion would give it away too
    agent = dellcli.load_agent(shutil.copytree(catcher, "agent"), learn=True, learn_steps=1000)
    Catch(1).play(agent, 2000)
    assert turns(agent) == [(0, "screen")]
    Catch(1, way=-1).play(agent, 1400)
    assert turns(agent)[1:] == [(1, "pays less")]
    agent.save()
    assert policy("agent", 0) == policy(catcher, 0) != policy("agent", 1)
    saved = SavedAgent.load(Path("agent"))
    assert saved.game_of(1) == "Catch" and saved.manifest.task_named("Catch") == 0
    dell("agent", "export", "agent", "--out", "export")
    for folder, settings in (("agent", {}), ("agent", {"learn": True}), ("export", {})):
        again = dellcli.load_agent(folder, **settings)
        assert Catch(1).play(again, 360)[0] > 0.7 and again.task == 0


def test_motion_in_another_part_of_the_screen_is_told_from_the_usual():
    def watch(rows, stretches):
        observer, rng = statistics.Observer(), np.random.default_rng(rows.stop + stretches)
        for step in range(stretches * statistics.STRETCH):
            if step % 32 == 0:
                frame = np.zeros((84, 84), np.uint8)
                frame[rows, rng.integers(80) :][:, :4] = 200
                observer.look(frame)
            observer.step(0.0)
        return observer

    usual = watch(slice(10, 20), 32).record()
    assert not watch(slice(10, 20), 16).moves_otherwise(usual) and watch(slice(10, 40), 16).moves_otherwise(usual)
    assert not watch(slice(10, 20), 16).pays_less(usual)


@pytest.mark.parametrize("method", ["sprite", "packnet"])
def test_saving_in_a_lesson_changes_nothing_that_follows(method):
    played = []
    for saves in (False, True):
        folder = blank(f"agent-{saves}", method=method)
        agent, game = dellcli.load_agent(folder, learn=True, learn_steps=500), Catch(1)
        game.play(agent, 300)
        if saves:
            agent.save()
            assert SavedAgent.load(Path(folder)).manifest.tasks[0].learn_steps < 300
        actions = game.play(agent, 100)[1] + Catch(4).play(agent, 250)[1] + game.play(agent, 200)[1]
        assert [task for task, _ in turns(agent)] == [0, 1, 0]
        agent.save()
        played.append((actions, sorted(path.name for path in Path(folder).glob("*.safetensors"))))
    assert played[0] == played[1]


def test_what_a_visit_holds_is_bounded():
    visit, scenes, rng = Visit(LayoutDetector(None)), Scenes(), np.random.default_rng(0)
    for step in range(4 * MOST_FRAMES):
        visit.admit([np.eye(84, dtype=np.int16) * 99 + step])
    for _ in range(CAPACITY + 9):
        scenes.add(layout((rng.random((84, 84)) < 0.02).astype(np.uint8) * 99))
    assert len(scenes.layouts) == CAPACITY and MOST_FRAMES / 2 <= len(visit.frames) < MOST_FRAMES
    steps = [frame[0, 1] for frame in visit.frames]
    assert len(set(np.diff(steps))) == 1 and steps[-1] > 3.9 * MOST_FRAMES


def test_mistakes_are_named_and_lose_nothing(dell, catcher):
    dell("agent", "new", "new")
    assert "not empty" in dell.refuses("agent", "new", "new")
    one, other = (dellcli.load_agent("new", learn=True, learn_steps=256) for _ in range(2))
    for mistake, message in [
        (lambda: one.observe(0, False, False), "before each `observe`"),
        (lambda: one(np.zeros((84, 84), np.uint8)), "84x84"),
        (lambda: [one(Catch(1).screen()) for _ in range(2)], "after each step"),
        (lambda: one.observe(float("nan"), False, False), "finite"),
        (lambda: one.observe(0, False, {"lives": 3}), r"observe\(reward, done, False, info\)"),
        (lambda: dellcli.load_agent(catcher).observe(0, False, {}), "unlike a dict"),
        (lambda: [other.wrap(gymnasium.make("ale_py:ALE/Pong-v5")), other(np.zeros((84, 84), np.uint8))], "84x84"),
        (lambda: one.batch([]), "one environment"),
        (lambda: pickle.dumps(one), "Call `save`"),
        (lambda: one.save(catcher), "not empty"),
        (lambda: dellcli.load_agent("new", learn_steps=9), "learn=True"),
        (lambda: dellcli.load_agent(blank("ppo", method="cec"), learn=True), "learner `replay`"),
    ]:
        with pytest.raises(DellError, match=message):
            mistake()
    Catch(1).play(other, 150)
    other.save()
    with pytest.raises(DellError, match="Another program"):
        one.save()
    one.save("elsewhere")
    assert [len(dell.json("agent", "info", each)["tasks"]) for each in ("new", "elsewhere")] == [1, 0]


def test_an_agent_that_writes_only_a_stepwise_lesson_learns_in_the_benchmark():
    class Bandit(Agent):
        def open_lesson(self, request):
            return Tally(request)

        def tensors(self):
            return {"policy": {"gains": self.gains}}

        def restore(self, tensors):
            self.gains = tensors["policy"]["gains"]

    class Tally(StepwiseLesson):
        def __init__(self, request):
            self.request, self.gains = request, np.zeros(18)

        def act(self, frame, reset):
            self.actions = np.random.choice(self.request.actions, self.request.envs)
            return self.actions

        def observe(self, reward, terminated, truncated, lives):
            np.add.at(self.gains, self.actions, reward)

        def taught(self, frames):
            agent = Bandit(None, None)
            agent.gains = torch.from_numpy(self.gains)
            return agent, Learned(0, "new")

    agent = Bandit(None, None)
    result = Teacher(training(learn_steps=3200), "Atlantis").teach(agent, watch("Atlantis", 2, 0)[0], None, 0)
    assert result.learn_steps == 3200 and set(agent.gains.nonzero()[:, 0].tolist()) == set(game_actions("Atlantis"))
