"""Agents that the release stored take the actions that they took then. Never regenerate the samples."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import dellcli
from dellcli.agent.saved import SavedAgent

pytestmark = pytest.mark.fast

SAMPLES = Path(__file__).parent / "formats" / "v3"
GAMES = ("SpaceInvaders", "Breakout")  # the agent has finished the first, and is 8,000 steps into the second


@pytest.fixture(scope="module")
def recorded():
    with np.load(SAMPLES / "play.npz") as arrays:
        return dict(arrays)


def played(game, screens):
    player = dellcli.load_player(SAMPLES / "agent", game)
    return [player(screen[None], np.array([step == 0]))[0] for step, screen in enumerate(screens)]


def test_each_policy_takes_the_same_actions_on_exact_screens_and_on_video(recorded):
    assert [*map(played, GAMES, recorded["screens"])] == recorded["player"].tolist()
    assert played(GAMES[0], recorded["video"]) == recorded["player_on_video"].tolist()


@pytest.mark.parametrize("sample", ["agent", "export"])
def test_a_deployed_agent_takes_the_same_actions_through_a_change_of_game(recorded, sample):
    agent = dellcli.load_agent(SAMPLES / sample)
    assert [*map(agent, np.concatenate(recorded["screens"]))] == recorded[sample].tolist()
    assert (agent.game, agent.known) == ("Breakout", True)
    assert [*map(dellcli.load_agent(SAMPLES / sample), recorded["video"])] == recorded["agent_on_video"].tolist()


def test_a_lesson_that_was_under_way_goes_on(recorded):
    folder = shutil.copytree(SAMPLES / "agent", Path("agent"))
    assert SavedAgent.load(folder).manifest.histories[1].spent == 8000
    for task, screens in enumerate(recorded["screens"]):
        agent = dellcli.load_agent(folder, learn=True, learn_steps=11_000)
        for screen in screens[:60]:
            agent(screen)
            agent.observe(0, False, False)
        assert (agent.task, agent.learning) == (task, task == 1)
