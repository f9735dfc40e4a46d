"""Telling stacks of grey frames from colours, where the shape does not."""

from contextlib import closing

import numpy as np
import pytest

from dellcli.agent.deployed.observations import latest_screen
from dellcli.envs.console import Console
from dellcli.envs.screen import to_frames

pytestmark = pytest.mark.fast


@pytest.fixture(scope="module")
def played():
    """Colour and grey screens of a game that is mostly grey, and so is hard to tell from a stack."""
    with closing(Console("Freeway", 0)) as console:
        seen = [(console.step(2), console.screen, console.grey)[1:] for _ in range(14)]
    return [np.stack(column) for column in zip(*seen, strict=True)]


@pytest.mark.parametrize("depth", [2, 3, 4, 6, 12])
@pytest.mark.parametrize("small", [False, True])
@pytest.mark.parametrize("axis", [0, 2])
def test_of_a_stack_of_grey_frames_the_latest_is_read(played, depth, small, axis):
    frames = to_frames(played[1]) if small else played[1]
    stack = np.moveaxis(frames[-depth:], 0, axis)
    assert np.array_equal(latest_screen(stack), frames[-1])
    after_a_reset = np.moveaxis(np.concatenate([0 * frames[1:depth], frames[-1:]]), 0, axis)
    assert np.array_equal(latest_screen(after_a_reset), frames[-1])


def test_the_observation_before_settles_a_stack_in_which_the_screen_flashes(played):
    frames = [*played[1][-3:], played[1][-1] // 2]
    assert np.array_equal(latest_screen(np.dstack(frames[1:]), np.dstack(frames[:3])), frames[-1])


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_colours_stay_colours(played, depth):
    stack, before = np.dstack(played[0][-depth:]), np.dstack(played[0][-depth - 1 : -1])
    assert np.array_equal(latest_screen(stack), played[0][-1])
    assert np.array_equal(latest_screen(stack, before), played[0][-1])


def test_an_alpha_channel_is_dropped(played):
    alpha = np.full(played[1][0].shape, 255, np.uint8)
    alpha[:4] = 0
    for picture in (played[0][-1], played[1][-1]):
        assert np.array_equal(latest_screen(np.dstack([picture, alpha])), picture)


def test_a_screen_grabbers_empty_fourth_channel_is_dropped_and_a_stacks_black_frame_is_not(played):
    colours, greys = played
    grabbed = [np.dstack([each, 0 * greys[0]]) for each in colours[-2:]]
    assert np.array_equal(latest_screen(grabbed[1]), colours[-1])
    assert np.array_equal(latest_screen(grabbed[1], grabbed[0]), colours[-1])
    assert not latest_screen(np.dstack([*greys[-3:], 0 * greys[0]]), np.dstack(greys[-4:])).any()
