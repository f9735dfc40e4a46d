"""`known` means that the policy can see, on exact screens too."""

import io
from contextlib import closing

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image

import dellcli
from dell_builtin.encoders.sprites.calibration import fit_calibration, to_arrays
from dell_builtin.encoders.sprites.sight import SCENERY, Landmarks
from dell_builtin.encoders.sprites.stream import SpriteStream
from dellcli.envs.console import Console
from dellcli.envs.vector import GameEnv
from dellcli.recognition import Identity
from dellcli.rl import DIRECTION_OF, DIRECTIONS

AGENT = ROOT / "tests" / "formats" / "v3" / "agent"


def dithered(colours):
    Image.fromarray(colours).convert("P").save(file := io.BytesIO(), "GIF")
    return np.array(Image.open(file).convert("RGB"))


SHOWN = {
    "the other channel order": lambda console: console.screen[..., ::-1],
    "cropped": lambda console: console.grey[8:],
    "shifted": lambda console: np.roll(console.grey, 6, 1),
    "mirrored": lambda console: console.grey[:, ::-1],
    "another palette": lambda console: np.where(console.grey, console.grey ^ 21, 0).astype(np.uint8),
    "a dithered GIF": lambda console: dithered(console.screen),
}


def known_while_playing(show, steps, obeys=True):
    agent = dellcli.load_agent(AGENT)
    agent._repertoire.identify = lambda frames: Identity(0, known=True)  # the mapper is not the subject
    agent.has_exact_screens = True  # nor is finding the game
    known = []
    with closing(Console("SpaceInvaders", 0)) as console:
        while len(known) < steps and not console.over:
            action = agent(show(console))
            console.step(action if obeys else 1)
            known.append(agent.known)
    return known, agent.trouble


def test_a_whole_episode_of_clean_play_raises_no_alarm():
    known, _ = known_while_playing(lambda console: console.grey, 5000)
    assert len(known) > 400 and np.mean(known) > 0.98


@pytest.mark.parametrize("picture", SHOWN)
def test_a_picture_in_which_the_policy_cannot_see_is_not_known(picture):
    known, trouble = known_while_playing(SHOWN[picture], 60)
    assert not any(known[32:]) and "background" in trouble


def test_a_wall_that_goes_brick_by_brick_raises_no_alarm_until_the_picture_shifts():
    with closing(Console("Breakout", 0)) as console:
        whole = console.grey.copy()
    landmarks, screen = Landmarks(whole, *SCENERY), whole.copy()
    for top in range(87, 56, -6):
        for left in range(8, 152, 8):
            screen[top : top + 6, left : left + 8] = 0
            landmarks.look(screen)
            assert not landmarks.are_lost
    for _ in range(SCENERY[1]):
        landmarks.look(np.roll(screen, 6, 0))
    assert landmarks.are_lost


def test_a_player_that_does_not_follow_the_stick_is_noticed():
    known, trouble = known_while_playing(lambda console: console.grey, 400, obeys=False)
    assert all(known[:60]) and "does not follow the stick" in trouble


def test_the_piglet_above_the_rope_does_not_catch_the_ring():
    actions = np.random.default_rng(0).choice([0, 1, 2, 5, 10, 13], (64, 8)).repeat(6, 0)
    with closing(GameEnv("Pooyan", 8, full_screen=True)) as env:
        env.reset(seed=0)
        screens = np.array([env.step(each)[0] for each in actions])
    stream = SpriteStream(to_arrays(fit_calibration(screens, DIRECTIONS[DIRECTION_OF[actions]])))
    rows = []
    for step, screen in enumerate(screens[:, :1]):
        stream(screen, np.array([step == 0]))
        rows.append(stream.memory.player[0, 0])
    assert min(rows) > 50 and np.ptp(rows) > 80  # the piglet is at row 35
