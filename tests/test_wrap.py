"""An agent in gymnasium's environments, however they were made."""

import pickle
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers

import dellcli
from dellcli.agent.saved import SavedAgent
from dellcli.envs.play import watch
from dellcli.envs.vector import GameEnv
from dellcli.envs.wrapping import Joystick, wrap


def make(name, **settings):
    return gymnasium.make(f"ale_py:{name}", repeat_action_probability=0, **settings)


@pytest.mark.parametrize(
    ("game", "made"),
    [
        ("Breakout", lambda: make("ALE/Breakout-v5")),
        ("Skiing", lambda: make("Skiing-v4", obs_type="ram")),
        ("Assault", lambda: wrappers.AtariPreprocessing(make("ALE/Assault-v5", frameskip=1, full_action_space=True))),
    ],
)
def test_a_wrapped_environment_plays_as_the_benchmarks_does(game, made, monkeypatch):
    monkeypatch.setitem(dellcli.envs.rom.RULES, "dell", dellcli.envs.rom.Rules(0.0, 0))
    with closing(wrap(made())) as env, closing(GameEnv(game, 1, full_screen=True)) as ours:
        ours.reset(seed=0)
        assert env.reset(seed=0)[1]["game"] == game
        for action in np.arange(108) // 6:
            screen, reward, _, _, info = env.step(action)
            screens, rewards, _, _, infos = ours.step([action])
            assert np.array_equal(screen, screens[0]) and (reward, info["lives"]) == (rewards[0], infos["lives"][0])


def test_a_time_limit_stays_and_a_wrapper_that_would_be_bypassed_is_refused():
    given = make("ALE/Pong-v5", max_episode_steps=3)
    env = wrap(wrap(given))
    env.reset()
    assert [env.step(17)[3] for _ in range(3)] == [False, False, True]
    with pytest.raises(dellcli.DellError, match="from 0 to 17"):
        env.step(18)
    with pytest.raises(dellcli.DellError, match=r"Write RecordEpisodeStatistics\(agent.wrap"):
        wrap(wrappers.RecordEpisodeStatistics(given))
    with pytest.raises(dellcli.DellError, match="Atari environment"):
        wrap(gymnasium.make("CartPole-v1"))


def test_a_late_action_arrives_to_the_frame():
    class Noting:
        def __init__(self, ale):
            self.ale, self.taken = ale, []

        def __getattr__(self, name):
            return getattr(self.ale, name)

        def act(self, action):
            self.taken.append(action.value)
            return self.ale.act(action)

    env = Joystick(make("ALE/Pong-v5").unwrapped, delay=6)
    env.ale = Noting(env.ale)
    for action in (3, 4, 5):
        env.step(action)
    assert env.ale.taken == [0] * 6 + [3] * 4 + [4] * 2


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", "async"])
def test_every_kind_of_vector_plays(agent, mode):
    player = dellcli.load_agent(agent)
    with closing(player.wrap(gymnasium.make_vec("ale_py:ALE/Assault-v5", 2, mode))) as envs:
        observations, _ = envs.reset()
        for _ in range(20):
            observations, *outcome = envs.step(player.batch(observations))
            player.observe(*outcome)
    assert observations.shape == (2, 210, 160) and [copy.game for copy in player.copies] == ["Assault"] * 2


def test_a_game_without_a_button_gets_its_own_nine_actions_unless_it_is_wrapped(agent):
    saved = SavedAgent.load(agent)
    saved.manifest.tasks[1].game = "Skiing"
    saved.save(agent)
    plain, wrapping = dellcli.load_agent(agent), dellcli.load_agent(agent)
    names = wrapping.wrap(make("ALE/Skiing-v5", full_action_space=True)).unwrapped.get_action_meanings()
    joystick = make("ALE/Pong-v5", full_action_space=True).unwrapped.get_action_meanings()
    pairs = [(plain(screen), wrapping(screen)) for screen in watch("Assault", 60, 0, full_screen=True)[0]][20:]
    assert any(taken != chosen for taken, chosen in pairs)
    assert all(names[taken] == (joystick[chosen].replace("FIRE", "") or "NOOP") for taken, chosen in pairs)


def test_small_frames_are_refused_where_no_sprite_can_be_made_out(agent):
    saved = SavedAgent.load(agent)
    saved.learned["policy-1"]["encoder.background"] += 60  # as where the background flickers
    saved.save(agent)
    player = dellcli.load_agent(agent)
    with pytest.raises(dellcli.DellError, match="Assault cannot make out the sprites"):
        for frame in watch("Assault", 80, 0)[0]:
            player(frame)


def test_an_agent_that_has_acted_can_be_sent_to_a_worker(agent):
    player, screens = dellcli.load_agent(agent), watch("Assault", 60, 0, full_screen=True)[0]
    for screen in screens[:30]:
        player(screen), player.batch([screen])
    one, other = (pickle.loads(pickle.dumps(player)) for _ in range(2))
    assert one.game == one.copies[0].game == "Assault"
    assert [*map(one, screens[30:])] == [*map(other, screens[30:])] and one.known
