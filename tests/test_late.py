"""Actions that reach the game late."""

from contextlib import closing

import numpy as np
import pytest
from conftest import ROOT
from invented import invent

import dellcli
from dell_builtin.encoders.sprites.lateness import follow_pushes, measure_answer
from dellcli.envs.single import single_env
from dellcli.envs.vector import GameEnv

RIGHT, LEFT = 3, 4


def pushed(steps, seed=0):
    return np.random.default_rng(seed).choice([0, RIGHT, LEFT], steps // 3 + 1).repeat(3)[:steps]


@pytest.mark.fast
@pytest.mark.parametrize(
    "answer, lag, is_late",
    [([1], 0, False), ([0, 0, 1], 2, True), ([0, 0.5, 0.5], 1.5, True), ([0.25] * 4, 1.5, False)],
    ids=["at once", "two steps", "six frames", "a heavy player"],
)
def test_the_lag_is_measured_from_how_the_player_follows_the_stick(answer, lag, is_late):
    rng = np.random.default_rng(0)
    pushes = np.zeros((600, 1, 2))
    pushes[:, 0, 1] = rng.choice([-3, 0, 3], 200).repeat(3)
    places = np.zeros_like(pushes)
    places[:, 0, 1] = np.cumsum(np.convolve(pushes[:, 0, 1], answer)[:600] + rng.normal(0, 0.3, 600))
    places[100:120] = np.nan
    found = measure_answer(places, pushes)
    assert found.lag == pytest.approx(lag, abs=0.1) and bool(found.anticipation) == is_late
    assert measure_answer(places, rng.permutation(pushes)) is None


@pytest.mark.fast
@pytest.mark.parametrize("has_walls, expected", [(False, (47, 50)), (True, (50, 53))])
def test_a_player_that_is_pushed_into_a_wall_goes_on_along_it(has_walls, expected):
    background = np.zeros((100, 100), np.uint8)
    background[38:43] = 90
    place, move = np.array([[50, 50], [0, 2]], np.float32)
    follow_pushes(background, has_walls, place, move, np.array([[9, 9], [-2, 0], [-2, 0]], np.float32), 1.5)
    assert tuple(place) == expected


@pytest.mark.fast
@pytest.mark.parametrize("last, expected", [(3, 50), (-3, 47)])
def test_a_player_that_is_stuck_moves_only_when_it_is_pushed_the_other_way(last, expected):
    place, move = np.array([[50, 50], [0, 0]], np.float32)
    follow_pushes(np.zeros((99, 99), np.uint8), False, place, move, np.float32([[0, 3]] * 3 + [[0, last]]), 2.0)
    assert place[1] == expected


@pytest.mark.fast
def test_eight_frames_late_is_the_same_game_two_steps_later():
    def screens(actions, delay):
        with closing(GameEnv("SpaceInvaders", 1, full_screen=True, delay=delay)) as env:
            env.reset(seed=0)
            return np.array([env.step([action])[0] for action in actions])

    actions = pushed(90)
    late = screens(actions, 8)
    assert np.array_equal(late, screens([0, 0, *actions[:-2]], 0)) and not np.array_equal(late, screens(actions, 0))


def misses(folder, delay):
    """By how many pixels the place that a policy expects misses the player's two steps later, and its present one."""
    steps = 800
    player = dellcli.load_player(folder, "SpaceInvaders")
    choices = iter(np.eye(18)[pushed(2 * steps)[::2]][:, None])
    player.values = lambda inputs, last: next(choices)  # a short lesson leaves a policy that hardly moves
    places = []
    with closing(single_env("SpaceInvaders", delay)) as env:
        screen, _ = env.reset(seed=0)
        for _ in range(steps):
            (action,) = player(screen[None], np.array([False]))
            player.check_sight(action)
            places.append((player.inputs.memory.player[0, 1], player.inputs.memory.expected[0, 1]))
            screen, _, is_over, _, _ = env.step(action)
            if is_over:
                screen, _ = env.reset()
    present, expected = np.array(places[steps // 2 :]).T
    moves = np.isin(np.abs(present[2:] - present[:-2]), [1, 2, 3, 4])  # a lost life freezes it, whatever the stick does
    return np.abs(expected[:-2] - present[2:])[moves].mean(), np.abs(present[:-2] - present[2:])[moves].mean()


def test_a_lesson_measures_its_delay_and_a_stored_policy_measures_another(dell):
    budget = ["--learn-steps", 5000, "--episodes", 1, "--threads", 1, "--set", "learner.envs=4"]
    for name, delay in (("late", 8), ("prompt", 0)):
        dell("agent", "learn", name, "SpaceInvaders", "--delay", delay, *budget)
    late, prompt = (dellcli.load_player(name, "SpaceInvaders").inputs.calibration for name in ("late", "prompt"))
    assert late.anticipation == pytest.approx(2, abs=0.35) and prompt.anticipation == 0 <= prompt.lag
    for name in ("late", "prompt"):
        anticipating, standing = misses(name, 8)
        assert anticipating < 0.6 * standing
    for folder, delay in (("prompt", 0), (ROOT / "tests" / "formats" / "v3" / "agent", 8)):  # these play as they did
        anticipating, standing = misses(folder, delay)
        assert anticipating == standing


def test_runs_with_a_delay_say_so_and_rank_apart(dell):
    assert dell.json("bench", "--delay", 6, "--dry-run")["config"]["delay"] == 6
    assert "delay" not in dell.json("bench", "--dry-run")["config"]
    invent("runs/a/report.json", "a", 0, {"A": 1})
    invent("runs/b/report.json", "b", 0, {"A": 2}, delay=6)
    assert sorted(group["conditions"]["delay"] for group in dell.json("report", "runs")["groups"]) == [0, 6]
    assert "actions 6 frames late" in " ".join(dell("report", "runs").split())
