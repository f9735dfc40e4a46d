"""An agent in gymnasium's environments, however they were made."""

import copy
import pickle
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

import dellcli
from dellcli.agent.saved import SavedAgent
from dellcli.envs.joystick import Joystick
from dellcli.envs.play import watch
from dellcli.envs.vector import GameEnv
from dellcli.envs.wrapping import wrap


def make(name, **settings):
    return gymnasium.make(f"ale_py:{name}", repeat_action_probability=0, **settings)


@pytest.mark.parametrize(
    ("game", "made"),
    [
        ("Breakout", lambda: make("ALE/Breakout-v5")),
        ("Skiing", lambda: make("Skiing-v4", obs_type="ram", frameskip=3)),
        ("Assault", lambda: wrappers.AtariPreprocessing(make("AssaultNoFrameskip-v4", full_action_space=True), 0)),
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


def preprocessed(limit=None, **settings):
    return wrappers.AtariPreprocessing(make("BreakoutNoFrameskip-v4", max_episode_steps=limit), **settings)


def episodes(env):
    """How two episodes start and end, for a player who only fires."""
    env.unwrapped.np_random = np.random.default_rng(3)  # a seeded reset would load the ROM again
    seen = []
    for _ in range(2):
        env.reset()
        ale = env.unwrapped.ale
        start = ale.getEpisodeFrameNumber()
        while not any(end := env.step(1)[2:4]):
            pass
        seen.append((start, ale.getEpisodeFrameNumber(), ale.getRAM().tobytes(), *end))
    return seen


@pytest.mark.parametrize(
    "made",
    [
        lambda: preprocessed(limit=61),
        lambda: wrappers.TimeLimit(preprocessed(limit=900), 9),
        lambda: preprocessed(terminal_on_life_loss=True),
        lambda: wrappers.TimeLimit(wrappers.MaxAndSkipObservation(make("ALE/Breakout-v5", frameskip=3), 2), 7),
        lambda: wrappers.AtariPreprocessing(make("Breakout-v4", max_episode_steps=40), frame_skip=1),
    ],
    ids=["no-ops inside a limit", "no-ops outside a limit", "one life", "two skips", "a random skip"],
)
def test_the_users_rules_hold_to_the_frame(made):
    env = made()
    assert episodes(env) == episodes(wrap(wrap(env)))


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_a_wrapped_environment_is_an_ordinary_one():
    env = wrap(preprocessed(limit=61))
    expected = episodes(env)
    for other in (copy.deepcopy(env), pickle.loads(pickle.dumps(env)), gymnasium.make(env.spec)):
        assert episodes(other) == expected and other.reset()[1].keys() >= {"lives", "action_mask", "game"}
    check_env(env, skip_render_check=True)
    with pytest.raises(dellcli.DellError, match="bypass TimeLimit"):
        gymnasium.make(env.spec, max_episode_steps=5)


def test_no_wrapper_that_may_change_the_rules_is_dropped():
    from stable_baselines3.common import atari_wrappers as sb3
    from stable_baselines3.common.vec_env import DummyVecEnv

    class Doubling(gymnasium.ObservationWrapper):
        def step(self, action):
            return [self.env.step(action) for _ in range(2)][-1]

    env = make("BreakoutNoFrameskip-v4")
    for wrapper in (
        *(sb3.NoopResetEnv(env), sb3.FireResetEnv(env), sb3.EpisodicLifeEnv(env), sb3.ClipRewardEnv(env)),
        *(sb3.StickyActionEnv(env, 0.25), wrappers.StickyAction(env, 0.25), wrappers.DelayObservation(env, 2)),
        *(wrappers.Autoreset(env), wrappers.ClipReward(env, -1, 1), Doubling(env)),
    ):
        with pytest.raises(dellcli.DellError, match=f"Write {type(wrapper).__name__}"):
            wrap(sb3.WarpFrame(wrapper))
    for wrapper in (sb3.AtariWrapper(env), sb3.MaxAndSkipEnv(env)):
        with pytest.raises(dellcli.DellError, match=f"{type(wrapper).__name__}. Leave it out"):
            wrap(wrapper)
    with pytest.raises(dellcli.DellError, match="DummyVecEnv"):
        wrap(DummyVecEnv([lambda: env]))
    assert wrap(wrappers.FrameStackObservation(sb3.WarpFrame(env), 4)).observation_space.shape == (210, 160)


def make_vec(**settings):
    return gymnasium.make_vec("ale_py:ALE/Breakout-v5", 1, repeat_action_probability=0, **settings)


def first_end(envs):
    """The frames of the opening and after it, the lives that are left, and whether the time ran out."""
    start = envs.reset(seed=1)[1]["episode_frame_number"][0]
    for _ in range(99):
        *_, terminated, truncated, info = envs.step(np.zeros(1, int))
        if terminated[0] or truncated[0]:
            info = info.get("final_info", info)
            return start, info["episode_frame_number"][0] - start, info["lives"][0], truncated[0]


@pytest.mark.parametrize("rules", [{"episodic_life": True}, {"max_num_frames_per_episode": 50}])
def test_the_rules_of_ale_pys_own_vector_hold(rules):
    envs = make_vec(noop_max=0, **rules)  # without its opening FIRE, no ball would come
    assert first_end(envs) == first_end(wrap(envs)) is not None


def test_a_wrapped_vector_keeps_its_no_ops_and_can_be_made_again():
    copied = pickle.loads(pickle.dumps(wrap(make_vec(noop_max=2, use_fire_reset=False))))
    envs = gymnasium.make_vec(copied.spec)
    assert {envs.reset(seed=None if n else 0)[1]["episode_frame_number"][0] for n in range(6)} == {0, 1}
    assert envs.autoreset_mode == AutoresetMode.SAME_STEP


def test_the_rules_of_a_vectors_environments_hold():
    envs = SyncVectorEnv([lambda: preprocessed(limit=50)], autoreset_mode=AutoresetMode.DISABLED)
    expected, wrapped = first_end(envs), wrap(envs)
    assert first_end(wrapped) == expected and sum(expected[:2]) == 50
    assert wrapped.autoreset_mode == AutoresetMode.DISABLED


def test_what_a_vector_cannot_keep_is_refused_by_name():
    for setting in ("reward_clipping", "life_loss_info"):
        with pytest.raises(dellcli.DellError, match=setting):
            wrap(make_vec(**{setting: True}))
    env = make("ALE/Pong-v5")
    makers = [lambda: env, lambda: wrappers.ClipReward(env, -1, 1)]
    with closing(AsyncVectorEnv(makers)) as envs, pytest.raises(dellcli.DellError, match="ClipReward"):
        wrap(envs)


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
    env.unwrapped.ale = Noting(env.ale)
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
    assert observations.shape == (2, 210, 160) and [each.game for each in player.copies] == ["Assault"] * 2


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
