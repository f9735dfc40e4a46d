"""Nothing that a learning agent meets makes a stored game play worse."""

import random
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from catch import INFO, LEFT, RIGHT, Catch, policy, turns
from conftest import TINY, untrained

import dellcli
from dellcli.agent.deployed import keeping
from dellcli.agent.deployed.stick import QUIET, UNANSWERED, StickCheck
from dellcli.agent.labels import History, Label, name_holders
from dellcli.agent.saved import SavedAgent
from dellcli.agent.statistics import Earnings
from dellcli.envs.single import single_env
from dellcli.rl.player.policy import AT_RANDOM


class Demo:
    """Stands between an agent and a game, which plays itself."""

    def __init__(self, agent, pays):
        self.agent, self.pays, self.rng = agent, pays, random.Random(0)

    def __call__(self, screen):
        self.agent(screen)
        return self.rng.choice([0, LEFT, RIGHT])

    def observe(self, reward, terminated, truncated, info):
        self.agent.observe(reward * self.pays, terminated and self.pays, truncated, info)


def showing(draw):
    def show(agent, steps):
        rng = np.random.default_rng(steps)
        for step in range(steps):
            agent(draw(step, rng).astype(np.uint8))
            agent.observe(0, False, False, INFO)

    return show


def menu(step, rng):
    """With a cursor that blinks."""
    picture = np.full((96, 96), 30)
    picture[10:90:16, 20:80] = 230
    picture[24:29, 10:15] = 200 * (step // 8 % 2)
    return picture


INTERLUDES = {
    "black": showing(lambda step, rng: np.zeros((96, 96))),
    "menu": showing(menu),
    "snow": showing(lambda step, rng: rng.integers(256, size=(96, 96))),
    "bars": showing(lambda step, rng: np.tile(np.arange(96) // 12 * 32, (96, 1))),
    "frozen": showing(lambda step, rng: Catch(1).screen()),
    "attract": lambda agent, steps: Catch(1).play(Demo(agent, pays=False), steps),
}


def new_agent(learn_steps):
    untrained().save(Path("agent"))
    return dellcli.load_agent("agent", learn=True, learn_steps=learn_steps)


def stored(folder="agent"):
    return SavedAgent.load(Path(folder))


@pytest.mark.parametrize("interlude", INTERLUDES)
def test_what_does_not_answer_the_stick_is_no_game(interlude):
    agent = new_agent(learn_steps=256)
    INTERLUDES[interlude](agent, 700)
    agent.save()
    assert not stored().manifest.tasks


def test_a_game_that_follows_its_attract_mode_is_learned_from_its_start():
    agent = new_agent(learn_steps=20_000)
    INTERLUDES["attract"](agent, 2 * QUIET + 100)
    assert "does not answer the stick" in agent.trouble
    Catch(1).play(agent, 200)
    assert not agent.trouble and 0 < agent._work.steps < 200


def test_an_attract_mode_that_pays_changes_nothing_of_a_game_that_is_known_to_answer():
    agent = new_agent(learn_steps=4000)
    Catch(1).play(agent, 1300)
    agent.save()
    before = stored().manifest.histories, policy("agent", 0)
    agent = dellcli.load_agent("agent", learn=True, learn_steps=4000)
    Catch(1).play(Demo(agent, pays=True), UNANSWERED + 100)
    agent.save()
    assert (stored().manifest.histories, policy("agent", 0)) == before and "does not answer" in agent.trouble


def test_rewards_are_enough_in_a_game_that_answers_too_faintly_to_show_it():
    check, rng = StickCheck(), np.random.default_rng(0)
    for step in range(UNANSWERED + 100):
        check.see(menu(step, rng).astype(np.uint8), int(rng.integers(18)), float(step % 50 == 0))
    assert check.shows_a_game and check.is_play and not check.answers


@pytest.mark.parametrize("interlude", ["black", "frozen", "attract"])
def test_only_play_uses_up_a_lesson(interlude):
    agent, game = new_agent(learn_steps=2000), Catch(1)
    game.play(agent, 600)
    INTERLUDES[interlude](agent, 1600)
    agent.save()
    leak = {"black": 0, "frozen": 40, "attract": 2 * QUIET}[interlude]
    assert agent.learning and stored().manifest.histories[0].spent <= 600 + leak
    game.play(agent, 1600)
    assert not agent.learning and turns(agent) == [(0, "screen")]


@pytest.mark.parametrize("seed", range(3))
def test_a_stored_game_keeps_its_policy_and_its_name_through_any_life(catcher, seed, monkeypatch):
    for module in ("statistics", "deployed.scheduler"):
        monkeypatch.setattr(f"dellcli.agent.{module}.STRETCH", 12)
    rng = random.Random(seed)
    folder = shutil.copytree(catcher, "agent")
    agent = dellcli.load_agent(folder, learn=True, learn_steps=300)
    Catch(1).play(agent, 500)
    games = [lambda agent, steps, each=each: Catch(*each).play(agent, steps) for each in ((1,), (1, -1), (4,))]
    for event in rng.sample([*INTERLUDES.values(), *games], 7):
        event(agent, rng.randrange(150, 450))
        if rng.random() < 0.5:
            agent.save()
        if rng.random() < 0.3:
            agent = dellcli.load_agent(folder, learn=True, learn_steps=300)
    agent.save()
    assert policy(folder, 0) == policy(catcher, 0) and stored().manifest.task_named("Catch") == 0
    playing = dellcli.load_agent(folder)
    assert Catch(1).play(playing, 360)[0] > 0.7 and playing.task == 0


@pytest.fixture
def judged_early(monkeypatch):
    monkeypatch.setattr(keeping, "JUDGED", 200)
    monkeypatch.setattr(keeping, "JUDGED_CHANCE", 100)
    monkeypatch.setattr(StickCheck, "is_prompt", False)  # so that rewards alone keep a short stay


class Paying(Demo):
    """The agent plays, for the same pay at every step."""

    def __call__(self, screen):
        return self.agent(screen)

    def observe(self, reward, terminated, truncated, info):
        self.agent.observe(self.pays, False, False, info)


def test_a_lesson_that_goes_on_replaces_the_stored_policy_only_once_it_plays_better(judged_early):
    agent = new_agent(learn_steps=2400)
    Catch(1).play(Paying(agent, 1), 600)
    Catch(1).play(Paying(agent, 5), 300)
    agent.save()
    before = policy("agent", 0)
    agent = dellcli.load_agent("agent", learn=True, learn_steps=2400)
    Catch(1).play(Paying(agent, 2), 500)
    agent.save()
    saved = stored()
    assert policy("agent", 0) == before and saved.manifest.histories[0].spent > 1300
    draft, kept = (each.policies[0] for each in (saved.restore_draft(0), saved.agent))
    assert not all(draft[name].equal(kept[name]) for name in kept)
    assert saved.sizes().model_mb > saved.untrained_copy().sizes().model_mb + 0.8
    agent = dellcli.load_agent("agent", learn=True, learn_steps=2400)
    Catch(1).play(Paying(agent, 20), 500)
    agent.save()
    assert policy("agent", 0) != before and not stored().drafts


def test_a_policy_that_was_stored_unjudged_sets_its_mark_when_its_lesson_goes_on(judged_early):
    agent = new_agent(learn_steps=1200)
    Catch(1).play(Paying(agent, 1), 350)
    agent.save()
    before = policy("agent", 0)
    assert stored().manifest.histories[0].to_beat is None
    agent = dellcli.load_agent("agent", learn=True, learn_steps=1200)
    Catch(1).play(Paying(agent, 9), 300)
    Catch(1).play(Paying(agent, 2), 520)
    agent.save()  # after nine tenths
    Catch(1).play(Paying(agent, 2), 150)
    agent.save()
    assert not agent.learning and policy("agent", 0) == before


def test_a_policy_under_random_play_is_not_kept_and_its_game_is_learned_again(judged_early):
    agent, game = new_agent(learn_steps=600), Catch(1)
    game.play(Paying(agent, 2), 170)
    game.play(Paying(agent, 1), 500)
    agent.save()
    assert agent.learning and AT_RANDOM in stored().agent.policies[0]
    game.play(Paying(agent, 1), 150)
    game.play(Paying(agent, 9), 500)
    agent.save()
    assert not agent.learning and AT_RANDOM not in stored().agent.policies[0]


def test_play_is_compared_by_the_episode_where_enough_have_ended():
    quick, slow = Earnings(steps=900, points=90, episodes=9), Earnings(steps=900, points=60, episodes=3)
    assert quick.is_under(slow) and not slow.is_under(quick)
    assert slow.model_copy(update={"episodes": 1}).is_under(quick)


@pytest.mark.parametrize(
    ("first", "second", "in_a_loop", "spent", "holder"),
    [
        (1430, 40, False, None, 0),
        (1430, None, True, None, 0),
        (1430, 1500, False, None, 1),
        (None, 40, False, None, 1),
        (1430, 1500, True, None, 0),
        (1430, 1500, True, 5000, 1),
    ],
)
def test_a_name_moves_only_to_a_policy_that_has_scored_more(first, second, in_a_loop, spent, holder):
    label = Label(game="Pooyan", score=first, episodes=1, learn_steps=1)
    labels = {0: label, 1: label.model_copy(update={"score": second, "while_learning": in_a_loop})}
    assert name_holders(labels, {0: History(family=0, spent=spent)}) == {"Pooyan": holder}


def test_teaching_a_game_that_has_a_look_alike_adds_no_task(dell, agent):
    saved = stored(agent)
    twin = saved.restore()
    twin.policies.append(twin.policies[0])
    support = twin.buffer["support"]
    twin.restore_buffer({"support": support[[0, 1, 0]]})
    twin.buffer["support"][0] *= 1.01  # so that the mapper prefers the look-alike
    saved.keep(twin)
    saved.manifest.tasks[2] = saved.manifest.tasks[0].model_copy(update={"while_learning": True})
    saved.manifest.histories[2] = History(family=0)
    saved.save(agent)
    assert dell.json("agent", "learn", agent, "SpaceInvaders", *TINY)["task"] == 0


def test_a_copy_stays_a_copy():
    agent = new_agent(learn_steps=256)
    agent.save("backup")
    Catch(1).play(agent, 150)
    agent.save()
    assert [len(stored(each).manifest.tasks) for each in ("agent", "backup")] == [1, 0]
    agent.save("backup")
    assert len(stored("backup").manifest.tasks) == 1


def test_it_goes_on_after_ctrl_c_at_any_point():
    agent, game = new_agent(learn_steps=1200), Catch(1)
    game.play(agent, 400)
    rng = random.Random(0)

    def interrupt(frame, event, argument):
        if event == "call" and "dellcli" in frame.f_code.co_filename and rng.random() < 0.002:
            raise KeyboardInterrupt

    for _ in range(8):
        with pytest.raises(KeyboardInterrupt):
            sys.setprofile(interrupt)  # which Python takes off once it has raised
            game.play(agent, 1000)
        agent.reset()
        game.play(agent, 40)
    game.play(agent, 1000)
    agent.save()
    assert not agent.learning and list(stored().manifest.tasks) == [0]


def test_large_pictures_take_no_more_memory_than_a_consoles():
    agent = new_agent(learn_steps=20_000)
    game = Catch(1)
    whole = game.screen
    game.screen = lambda: whole().repeat(5, 0).repeat(7, 1)
    game.play(agent, 200)
    assert agent._work.lesson.trainer._window.play().frames.shape[1:] == (1, 210, 160)


def test_a_real_game_answers_the_stick_and_its_recording_does_not():
    env, rng = single_env("Assault"), np.random.default_rng(0)
    env.reset(seed=0)
    actions = rng.integers(18, size=150).repeat(4)
    screens = [env.step(action)[0].copy() for action in actions]
    for taken, answers in ((actions, True), (np.roll(actions, 200), False)):
        check = StickCheck()
        for screen, action in zip(screens, taken, strict=True):
            check.see(screen, action, 0)
        assert check.shows_a_game == check.is_play == answers
