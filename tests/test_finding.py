"""Finding the game in another console's picture."""

import pickle
import shutil
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT, TINY, untrained
from PIL import Image

import dellcli
from dellcli.agent.finding.finder import ScreenFinder
from dellcli.agent.finding.outlines import round_the_motion
from dellcli.agent.finding.palette import Palette, fit_palette
from dellcli.envs import geometry
from dellcli.envs.capture import FRAME, TITLE, draw_capture
from dellcli.envs.console import Console
from dellcli.envs.play import watch

AGENT = ROOT / "tests" / "formats" / "v3" / "agent"  # the release stored it


@pytest.fixture(scope="module")
def invaders():
    """Single frames, since pooling two mixes their colours."""
    with closing(Console("SpaceInvaders", 0)) as console:
        pairs = []
        for step in range(90):
            console.step((11, 12, 1)[step // 9 % 3])
            pairs.append((console.env.ale.getScreenRGB(), console.env.ale.getScreenGrayscale()))
    return pairs


def darker(colours):
    return np.rint(255 * (colours / 255) ** 1.13).astype(np.uint8)


def as_in_stella(colours):
    """More rows, at a scale that is no whole number, in darker colours."""
    doubled = np.pad(darker(colours), ((11, 7), (0, 0), (0, 0))).repeat(2, 0).repeat(4, 1)
    return np.asarray(Image.fromarray(doubled).resize((640, 480), Image.Resampling.BILINEAR))


def in_a_window(colours):
    window = np.pad(colours.repeat(2, 0).repeat(3, 1), ((24, 4), (4, 4), (0, 0)), constant_values=220)
    return np.pad(window, ((40, 90), (150, 60), (0, 0)), constant_values=70)


def with_a_green_sky(colours):
    return np.where(colours.any(2, keepdims=True), colours, np.array([20, 60, 0], np.uint8))


PICTURES = {
    "as in Stella": as_in_stella,
    "in a window": in_a_window,
    "between bars": lambda colours: np.pad(colours.repeat(2, 0).repeat(3, 1), ((0, 0), (130, 130), (0, 0))),
    "cropped": lambda colours: colours[8:],
    "the other channel order": lambda colours: colours[..., ::-1],
    "another palette": darker,
    "other colours": with_a_green_sky,
}


@pytest.mark.parametrize("picture", PICTURES)
def test_a_released_policy_gets_the_emulators_own_screen_back(invaders, picture):
    agent = dellcli.load_agent(AGENT)
    for colours, _ in invaders:
        agent(PICTURES[picture](colours))
    assert (agent.game, agent._stage.trouble) == ("SpaceInvaders", None)
    assert np.array_equal(agent._stage.screen, invaders[-1][1])


def true_corners(capture, shape=(210, 160)):
    window = capture.window
    inside = geometry.whole(shape) + (FRAME + window.bars, TITLE)
    return geometry.projected(inside, np.array(window.corners), window.round(np.zeros(shape)).shape)


def test_a_known_game_is_found_at_a_slant_and_again_when_the_camera_moves():
    agent = dellcli.load_agent(AGENT)
    for seed in (0, 1):
        capture = draw_capture("window", seed)
        for picture in watch("SpaceInvaders", 130, 0, full_screen=True, capture=capture)[0]:
            agent(picture)
        assert agent.game == "SpaceInvaders" and np.abs(agent.corners - true_corners(capture)).max() < 2.5
    assert agent.draw_fit().shape[2] == 3
    assert np.array_equal(pickle.loads(pickle.dumps(agent)).corners, agent.corners)


def test_a_new_game_is_cut_out_of_its_window_and_a_picture_that_it_fills_is_left_whole():
    def found(capture):
        pictures = watch("Galaxian", 40, 0, full_screen=True, capture=capture)[0]
        return round_the_motion(pictures[-1], pictures[10])

    capture = draw_capture("window", 2)
    bars = capture.window.bars * 2.5
    assert np.abs(found(capture) - true_corners(capture)).max() < 3 + bars
    filled = draw_capture("camera", 2)
    assert np.array_equal(found(filled), geometry.whole(filled.shape))  # though the game draws a frame of its own


def test_exact_screens_are_never_touched(invaders):
    """Nor when they are of a game that it does not know, or have other colours at a later time."""
    agent = dellcli.load_agent(AGENT)
    with closing(Console("Pooyan", 0)) as console:
        unknown = [console.step(1) or console.screen for _ in range(60)]
    known = [colours for colours, _ in invaders]
    for picture in [*known[:30], *map(with_a_green_sky, known), *unknown]:
        agent(picture)
        assert agent.fit is None


def test_a_background_without_edges_is_found_nowhere(invaders):
    games = SimpleNamespace(tasks=[0], background=lambda task: np.zeros((210, 160), np.uint8))
    finder = ScreenFinder(games)
    assert not any(finder.see(in_a_window(colours), 0) for colours, _ in invaders[:40])


@pytest.mark.fast
@pytest.mark.parametrize("game", ["Galaxian", "Pitfall", "Turmoil"])
def test_the_shipped_palette_is_the_emulators(game):
    with closing(Console(game, 0)) as console:
        for _ in range(40):
            console.step(1)
        colours, grey = console.env.ale.getScreenRGB(), console.env.ale.getScreenGrayscale()
    assert fit_palette(colours[None]) == Palette() and np.array_equal(Palette().levels(colours[None]), grey)
    assert fit_palette(np.array(Image.fromarray(colours).resize((237, 301), Image.Resampling.BICUBIC))[None]) is None


@pytest.mark.parametrize("corners", ["154,64,634,484", [(154, 64), (634, 64), (634, 484), (154, 484)]])
def test_a_learning_agent_takes_the_corners_that_it_is_given(invaders, corners):
    untrained().save(Path("agent"))
    agent = dellcli.load_agent("agent", learn=True, corners=corners)
    agent(in_a_window(darker(invaders[-1][0])))
    assert np.array_equal(agent._stage.picture, invaders[-1][1])


@pytest.mark.fast
@pytest.mark.parametrize("corners", ["1,2,3", "a,b,c,d", "0,0,0,9,9,9,9,0", "9,0,0,9", "0,0,nan,9", "0,0,9000,9000"])
def test_corners_that_hold_no_screen_are_refused(corners):
    with pytest.raises(dellcli.DellError, match="corners"):
        dellcli.load_agent(AGENT, corners=corners)(np.zeros((480, 640), np.uint8))


def test_lessons_and_scores_on_a_window_are_of_the_screen_that_was_found(dell):
    found = dellcli.plan_bench(screen="window", seed=2).training.capture
    assert np.abs(found.found.corners - true_corners(found)).max() < 3 + 2.5 * found.window.bars
    assert dellcli.plan_bench(screen="window", stream=True).training.capture.found is None  # its agent must look
    shutil.copytree(AGENT, "agent")
    played = dell.json("agent", "play", "agent", "SpaceInvaders", "--screen", "window", "--episodes", 1)
    assert (played["label"], played["known"]) == ("SpaceInvaders", True)
    assert dell.json("agent", "learn", "new", "Assault", "--screen", "window", *TINY)["outcome"] == "new"
    assert dellcli.load_player("new", "Assault").background.shape == (210, 160)
