import os
from contextlib import ExitStack, closing

import numpy as np
import psutil
import pytest
from ale_py import ALEInterface, roms

from dellcli import DellError
from dellcli.envs.console import Console
from dellcli.envs.games import all_games, benchmark_games, pretraining_games
from dellcli.envs.installed import find_game, game_actions
from dellcli.envs.machine import Cartridge, Machine
from dellcli.envs.play import holding_actor, play, random_actor, watch
from dellcli.envs.rom import RULES
from dellcli.envs.screen import spread, to_frame
from dellcli.envs.vector import GameEnv
from dellcli.envs.workers import run_jobs


def test_the_table_holds_every_playable_rom():
    assert set(roms.get_all_rom_ids()) - {game.rom for game in all_games()} == {
        "combat",
        "joust",
        "maze_craze",
        "warlords",
    }
    assert (len(benchmark_games()), len(pretraining_games())) == (57, 47)


@pytest.mark.parametrize(
    "name",
    ["space_invaders", " Space Invaders", "SPACEINVADERS", "SpaceInvadersNoFrameskip-v4", "ALE/SpaceInvaders-v5"],
)
def test_spellings_name_one_game(name):
    assert find_game(name).name == "SpaceInvaders"


@pytest.mark.parametrize(("name", "message"), [("Joust", "cannot be played"), ("Breakot", "Did you mean Breakout")])
def test_bad_names_are_refused(name, message):
    with pytest.raises(DellError, match=message):
        find_game(name)


@pytest.mark.parametrize("action", [18, -1, 1.5])
def test_an_action_that_would_hang_the_emulator_is_refused(action):
    with closing(GameEnv("Pong", 1)) as env, pytest.raises(DellError, match="from 0 to 17"):
        env.reset(seed=0)
        env.step([action])


def test_a_game_without_a_button_takes_all_18_actions():
    def after(action):
        return watch("Skiing", 30, 0, holding_actor(action))[0, -1]

    right, left, right_and_fire = after(3), after(4), after(11)
    assert np.array_equal(right, right_and_fire) and not np.array_equal(right, left)


def test_scores_are_raw_repeatable_and_the_same_on_any_threads():
    def scores(threads):
        return play("SpaceInvaders", random_actor(0, game_actions("SpaceInvaders")), 3, np.int64(2**40), threads)

    found = scores(1)
    assert found == scores(2) and len(set(found)) > 1
    assert all(score % 5 == 0 and score > 0 for score in found)


def test_a_player_who_never_fires_is_stopped_by_the_time_limit():
    assert play("Breakout", holding_actor(0), 2, 0, max_frames=400) == [0, 0]


def test_the_frame_at_a_time_limit_is_the_one_that_play_without_a_limit_shows():
    def last_step(max_frames):
        with closing(GameEnv("Freeway", 2, max_frames=max_frames)) as env:
            env.reset(seed=3)
            return [env.step([2, 0]) for _ in range(30)][-1]

    (_, _, _, truncated, info), (frames, *_) = last_step(120), last_step(9999)
    assert truncated.all() and np.array_equal(np.stack(info["final_obs"]), frames)


def test_neighbouring_seeds_share_no_stream():
    def runs(seed):
        wiggle = iter(np.random.default_rng(0).integers(18, size=80))
        seen = watch("Boxing", 80, seed, lambda frames, reset: np.full(3, next(wiggle)), envs=3)
        return {run.tobytes() for run in seen}

    assert len(runs(0) | runs(1)) == 6


@pytest.mark.parametrize("game", ["AirRaid", "Qbert"])
def test_a_reused_emulator_plays_as_a_new_one(game, loaded_machines):
    def played(seed, steps):
        with closing(GameEnv(game, 3, max_frames=404)) as env:
            rng, frames = np.random.default_rng(seed), [env.reset(seed=seed)[0]]
            frames += [env.step(rng.integers(18, size=3))[0] for _ in range(steps)]
            return np.array(frames)

    first, other, again = played(1, 120), played(2, 77), played(1, 120)
    assert len(loaded_machines) == 3
    assert np.array_equal(first, again) and not np.array_equal(first[:78], other)


def test_a_mode_that_is_laid_out_at_random_follows_the_seed_and_not_the_clock():
    def memory(machine, seed):
        machine.seed(seed, RULES["dell"])
        machine.reset()
        return machine.ale.getRAM().tobytes()

    machine = Machine(Cartridge("adventure", mode=1))
    first, other, again = (memory(machine, seed) for seed in (1, 2, 1))
    theirs = ALEInterface()
    theirs.setInt("random_seed", 1)
    theirs.setFloat("repeat_action_probability", 0)
    theirs.loadROM(roms.get_rom_path("adventure"))
    theirs.setMode(1)
    theirs.reset_game()
    assert first == again == theirs.getRAM().tobytes() != other


def test_environments_that_share_workers_get_their_own_results_in_any_order():
    def last_frames(shared_threads, order):
        with ExitStack() as stack:
            games = ("Pong", "Boxing", "Pong")
            envs = [stack.enter_context(closing(GameEnv(game, 1, shared_threads=shared_threads))) for game in games]
            for seed, env in enumerate(envs):
                env.reset(seed=seed)
            for step in range(30):
                for n, env in enumerate(envs):
                    env.send([2 + (n + step // 4) % 4])
                frames = {n: envs[n].receive()[0] for n in order}
        return [frames[n].tobytes() for n in range(3)]

    assert last_frames(2, (2, 1, 0)) == last_frames(1, (0, 1, 2))


def test_a_worker_that_dies_is_an_error_once_and_is_then_replaced():
    with closing(GameEnv("Pong", 2, threads=2)) as env:
        env.reset(seed=0)
        psutil.Process(run_jobs([os.getpid], 2)[0]).kill()
        with pytest.raises(DellError, match="process ended"):
            env.step([0, 0])
    assert play("Breakout", holding_actor(0), 2, 0, threads=2, max_frames=40) == [0, 0]


def test_blank_frames_are_not_looked_at():
    frames = np.zeros((10, 84, 84), np.uint8)
    frames[7, 10:20] = 200
    assert np.array_equal(spread(frames, 4), frames[7:8])


@pytest.mark.parametrize("game", ["Seaquest", "Pooyan"])
def test_a_colour_screen_shrinks_to_what_the_emulator_gives(game):
    with closing(Console(game, 0)) as console:
        for _ in range(5):
            console.step(0)
        assert np.abs(to_frame(console.screen).astype(int) - watch(game, 5, 0, holding_actor(0))[0, -1]).mean() < 0.6


@pytest.mark.parametrize("game", ["Seaquest", "AirRaid"])
def test_the_console_shows_agents_what_the_emulator_gives(game):
    with closing(Console(game, 0)) as console:
        for _ in range(5):
            console.step(0)
        assert np.abs(to_frame(console.grey).astype(int) - watch(game, 5, 0, holding_actor(0))[0, -1]).mean() < 0.6
