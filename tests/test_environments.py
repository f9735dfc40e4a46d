"""Modes and difficulties, gymnasium's contract, and the rules of Atari-100k."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from ale_py.vector_env import AtariVectorEnv
from conftest import TINY
from gymnasium.wrappers import vector

from dellcli.benchmark.references import measure_minimum
from dellcli.envs.budget import StepBudget
from dellcli.envs.emulator import Emulator
from dellcli.envs.environment import EnvRequest
from dellcli.envs.installed import find_game
from dellcli.envs.machine import Cartridge, Machine
from dellcli.envs.play import holding_actor, watch
from dellcli.envs.rom import Rules
from dellcli.envs.score import ScoreCounter
from dellcli.interfaces import NextStepReset, ignore
from dellcli.storage import files


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("space_invaders-M3D1", "SpaceInvaders-m3d1"),
        ("SpaceInvaders-d1", "SpaceInvaders-m0d1"),
        ("SpaceInvaders-m0", "SpaceInvaders"),
        ("DemonAttack-m1", "DemonAttack"),
        ("tic_tac_toe_3d", "TicTacToe3D"),
    ],
)
def test_a_variant_has_one_name(typed, name):
    assert find_game(typed).name == name


def test_variants_are_listed_and_a_missing_one_is_refused(dell):
    assert [game["name"] for game in dell.json("games", "Freeway")["games"]][1:3] == ["Freeway-m0d1", "Freeway-m1"]
    assert [game["name"] for game in dell.json("games", "Backgammon")["games"]] == ["Backgammon", "Backgammon-m0d3"]
    assert "no mode 2. Choose from: 0, 4, 8" in dell.refuses("games", "Breakout-m2")
    assert "Pretraining saw Galaxian-m2" in dell.refuses("agent", "learn", "new", "Galaxian-m2")
    for spec, last in (("invaders-modes", "SpaceInvaders-m9"), ("freeway-modes", "Freeway-m7")):
        assert dell.json("bench", "--spec", spec, "--dry-run")["config"]["schedule"]["sessions"][-1] == last


@pytest.mark.parametrize("threads", [1, 2])
def test_the_emulator_plays_as_ale_pys_own_vector_environment_from_the_same_seeds(threads):
    game, rng, ends = find_game("SpaceInvaders"), np.random.default_rng(0), 0
    request = EnvRequest(game=game, num_envs=2, threads=threads, max_steps=9999, full_screen=True, protocol="dell")
    theirs = AtariVectorEnv(
        game.rom,
        2,
        repeat_action_probability=0.25,
        full_action_space=True,
        autoreset_mode="SameStep",
        img_height=210,
        img_width=160,
        stack_num=1,
        noop_max=0,
        reward_clipping=False,
        use_fire_reset=False,
    )
    with closing(Emulator(Cartridge(game.rom), request)) as ours:
        assert np.array_equal(theirs.reset(seed=np.array([1, 2]))[0][:, 0], ours.reset(seed=[1, 2])[0])
        for actions in rng.integers(18, size=(480, 2)):
            ours.send(actions)
            (stacks, *outcome, info), (frames, *our_outcome, our_info) = theirs.step(actions), ours.recv()
            assert np.array_equal(stacks[:, 0], frames) and np.array_equal(outcome, our_outcome)
            assert np.array_equal(info["lives"], our_info["lives"])
            ends += outcome[1].sum()
    assert ends


@pytest.mark.parametrize("name", ["DemonAttack-m3", "DemonAttack-m7d1", "TicTacToe3D-m8", "Casino-m3"])
def test_a_mode_that_cannot_be_played_is_neither_offered_nor_accepted(dell, name):
    assert "cannot be played" in dell.refuses("games", name)
    assert name not in dell("games", name.partition("-")[0]).split()


def test_an_episode_starts_with_fewer_no_ops_than_the_limit():
    machine = Machine(Cartridge("pong"))
    machine.seed(0, Rules(0, noops=3))
    frames = set()
    for _ in range(20):
        machine.reset()
        frames.add(machine.ale.getEpisodeFrameNumber())
    assert frames == {0, 1, 2}


def test_a_score_that_wraps_round_pays_the_points_that_were_won(loaded_machines):
    """The score's three bytes are set to 999,950, which is paid like any other rise, and the next catch wraps it."""
    request = EnvRequest(
        game=find_game("Asterix"), num_envs=1, threads=1, max_steps=999, full_screen=True, protocol="dell"
    )
    with closing(Emulator(Cartridge("asterix"), request)) as env:
        env.reset(seed=[0])
        for address, digits in {0x5E: 0x99, 0x5F: 0x99, 0x60: 0x50}.items():
            loaded_machines[0].ale.setRAM(address, digits)
        rewards = []
        for step in range(200):
            env.send(np.array([2 + step // 10 % 4]))
            rewards += [reward for reward in env.recv()[1] if reward]
    assert rewards[:3] == [999_950, 50, 50]


def test_a_real_penalty_is_not_taken_for_a_wrap():
    for score, reward, points in ((-4000, -9500, -9500), (99_000, -20_000, -20_000), (99_990, -99_980, 20)):
        counter = ScoreCounter()
        counter.points(score)
        assert counter.points(reward) == points


def test_modes_and_difficulties_change_the_game():
    names = ("SpaceInvaders", "SpaceInvaders-m8", "SpaceInvaders-d1")
    assert len({watch(name, 60, 0, holding_actor(0)).tobytes() for name in names}) == 3


def test_a_variant_does_not_borrow_the_default_modes_maximum():
    found = measure_minimum("SpaceInvaders-m4", 1, episodes=2)
    assert (found.max_reward, found.max_source, found.normalise(500)) == (None, None, None)


@pytest.mark.slow
def test_transfer_starts_from_the_variant_that_looks_the_same_and_from_nothing_else(dell):
    Path("spec.yaml").write_text(
        "games: [SpaceInvaders, Assault, {name: SpaceInvaders, mode: 2}, SpaceInvaders-m4]\ncycles: 1"
    )
    given = {
        "min_reward": 0,
        "min_deviation": 1,
        "min_episodes": 2,
        "idle_reward": 0,
        "max_reward": 999,
        "max_source": "",
    }
    games = dict.fromkeys(("SpaceInvaders", "Assault", "SpaceInvaders-m2", "SpaceInvaders-m4"), given)
    files.write_document(Path("references.json"), "references", {"games": games})
    flags = ["--switch", "first", "--transfer", "--references", "references.json"]
    _, unrelated, variant, later = dell.json("bench", "--spec", "spec.yaml", *TINY, *flags)["sessions"]
    assert {key: unrelated[key] for key in ("curve", "scores")} == unrelated["baseline"]
    assert variant["diagnostics"][0]["started_from"] == [0] and variant["diagnostics"][1]["epsilon"] == 0.03
    assert later["diagnostics"][0]["started_from"] == [2]  # the latest of those that look the same


@pytest.fixture(params=["SpaceInvaders", "SpaceInvaders-m1"])
def env(request):
    """Its episodes are cut after 130 steps."""
    with closing(StepBudget(request.param, 2, max_frames=520)) as env:
        env.start(10_000, 0, ignore)
        yield env


def test_a_lessons_environment_under_gymnasiums_reward_and_statistics_wrappers(env):
    wrapped = vector.RecordEpisodeStatistics(vector.TransformReward(env, lambda rewards: rewards / 100))
    wrapped = vector.DictInfoToList(vector.ClipReward(wrapped, -0.02, 0.02))
    opening, steps = wrapped.reset()[0], [wrapped.step(np.array([1, 0])) for _ in range(130)]
    frames, _, _, truncated, infos = steps[-1]
    assert max(step[1][0] for step in steps) == 0.02 and truncated.all()
    assert infos[0]["episode"]["r"] == pytest.approx(env.finished[0] / 100) and infos[0]["episode"]["r"] > 0
    assert np.array_equal(frames, opening) and infos[0]["final_obs"] in env.single_observation_space
    change = [np.abs(each.astype(int) - steps[-2][0][0]).sum() for each in (infos[0]["final_obs"], frames[0])]
    assert change[0] < change[1]


def test_reset_mask_resets_only_those_that_it_marks(env):
    opening = env.reset()[0]
    played = [env.step(np.array([3, 3]))[0] for _ in range(60)][-1]
    frames = env.reset(options={"reset_mask": np.array([True, False])})[0]
    assert np.array_equal(frames, [opening[0], played[1]]) and not np.array_equal(opening[0], played[0])


def test_observation_wrappers_take_it_with_next_step_resets(env):
    wrapped = vector.RecordEpisodeStatistics(vector.ReshapeObservation(NextStepReset(env), (84, 84, 1)))
    opening, steps = wrapped.reset()[0], [wrapped.step(np.array([1, 1])) for _ in range(131)]
    assert steps[129][3].all() and steps[129][4]["episode"]["r"].tolist() == env.finished
    ending, fresh = (np.abs(step[0].astype(int) - opening).sum() for step in steps[129:])
    assert fresh < ending / 4 and not steps[130][3].any() and env.steps == 262
    assert vector.NormalizeObservation(NextStepReset(env)).reset()[0].shape == (2, 84, 84)


def test_atari_100k_has_no_sticky_actions_and_random_starts():
    def seen(protocol):
        """The openings, and the frames after the same few moves of the paddle, which is in columns 73 to 76."""
        with closing(StepBudget("Pong", 6, protocol=protocol)) as env:
            env.start(10_000, 0, ignore)
            openings = env.reset()[0]
            for _ in range(20):
                env.step(np.zeros(6, int))
            frames = [env.step(np.full(6, 3 + step % 3 // 2))[0] for step in range(5)]
        return openings, frames[-1]

    def kinds(frames):
        return len({each.tobytes() for each in frames})

    ours, theirs = seen("dell"), seen("atari-100k")
    assert kinds(ours[0]) == 1 and kinds(ours[1][:, 14:, 73:77]) > 2
    # Pong reads the stick on every other frame, so an odd number of no-ops moves the paddle a little differently.
    assert kinds(theirs[1][:, 14:, 73:77]) <= 2 < kinds(theirs[1])


def test_atari_100k_is_reported_on_the_human_scale(dell):
    command = ["eval", "games", "Assault", "PrivateEye", "--protocol", "atari-100k", *TINY]
    report = dell.json(*command)
    assault, private_eye = (row["trained"] for row in report["games"])
    scores = [(assault - 222.4) / (742 - 222.4), (private_eye - 24.9) / (69571.3 - 24.9)]
    assert report["human"]["mean"] == pytest.approx(np.mean(scores)) and report["overlap"] == ["PrivateEye"]
    assert "PrivateEye *" in (table := dell(*command)) and "SPR" in table and "do not compare" in table
    assert "allows 100,000" in dell.refuses("eval", "games", "--protocol", "atari-100k", "--preset", "long")
