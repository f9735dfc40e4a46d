"""A plugin's games: the one that is named is played, and what it gives is checked where it enters."""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import dellcli
from dellcli.dataset.folder import Dataset
from dellcli.envs.installed import find_game, find_games
from dellcli.envs.play import holding_actor, play
from dellcli.envs.vector import GameEnv
from dellcli.registry.catalogue import _catalogue

pytestmark = pytest.mark.fast

MODULE = """
import gymnasium
import numpy as np
from dellcli.interfaces import Game, GymnasiumEnvironment

RAMP = np.tile(np.arange(0, 240, 30, dtype=np.uint8), (8, 1))
GAMES = {
    "Drip-v0": {}, "Drip-v1": {"pay": 7}, "Breakout-v9": {}, "Joust": {}, "Paper": {}, "Twin": {}, "Lone-v1": {},
    "A_b": {}, "Ab": {},
    "Grey": {"picture": RAMP},
    "OneChannel": {"picture": RAMP[..., None]},
    "Rgba": {"picture": np.dstack([RAMP, RAMP, RAMP, np.full_like(RAMP, 255)])},
    "Fractions": {"picture": RAMP / 255},
    "Floats": {"picture": RAMP.astype(float)},
    "Nan": {"pay": float("nan")}, "Endless": {"pay": float("inf")}, "Wordy": {"pay": "much"},
    "Blind": {"picture": None}, "Deep": {"picture": RAMP.astype(int) * 256},
    "Planes": {"picture": np.stack([RAMP] * 3)},
}

class Drip(gymnasium.Env):
    render_mode = "rgb_array"
    action_space = observation_space = gymnasium.spaces.Discrete(2)
    def __init__(self, pay=1, picture=np.dstack([RAMP] * 3)):
        self.pay, self.picture = pay, picture
    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}
    def step(self, action):
        self.steps += 1
        return 0, self.pay, self.steps == 3, False, {}
    def render(self):
        return self.picture

class World(GymnasiumEnvironment):
    screen = (8, 8)
    def games(self):
        return [Game(name=name) for name in GAMES]
    def make_one(self, game):
        return Drip(**GAMES[game.name])

class Other(World):
    def games(self):
        return [Game(name="Twin"), Game(name="PONG")]
"""


@pytest.fixture(autouse=True)
def worlds(own_folder, monkeypatch):
    Path("drips.py").write_text(MODULE)
    Path("registry.toml").write_text('environments = {world = "drips:World", other = "drips:Other"}')
    monkeypatch.setenv("DELL_REGISTRY", str(Path("registry.toml").resolve()))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    _catalogue.cache_clear()
    sys.modules.pop("drips", None)


def test_an_exact_name_wins():
    names = ["Drip-v0", "Drip-v1", "Breakout-v9", "Breakout", "Joust", "Paper", "Pong", "PONG", "A_b", "Ab"]
    assert find_games(names) == names
    assert [find_game(name).name for name in ("drip-V1", "lone")] == ["Drip-v1", "Lone-v1"]


def test_the_version_that_a_spec_names_is_played():
    Path("spec.yaml").write_text("games: [Drip-v1]\ncycles: 1")
    (game,) = dellcli.plan_bench(spec="spec.yaml").schedule.sessions
    assert play(game, holding_actor(0), 1, 0) == [21]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Drip", "could mean Drip-v0 or Drip-v1"),
        ("ab", "could mean A_b or Ab"),
        ("pong", "Pong of the environment 'atari' or PONG of the environment 'other'"),
        ("Twin", "Rename one"),
        ("Lone-v2", "Unknown game"),
    ],
)
def test_a_name_that_could_mean_two_games_or_another_version_is_refused(name, message):
    with pytest.raises(dellcli.DellError, match=message):
        find_game(name)


def test_a_dataset_keeps_games_of_like_names_apart(dell):
    dell("dataset", "record", "Drip-v0", "Drip-v1", "Breakout-v9", "--frames", 6, "--out", "data")
    assert Dataset.open(Path("data")).games == ["Breakout-v9", "Drip-v0", "Drip-v1"]
    assert "cannot tell Ab from A_b" in dell.refuses("dataset", "record", "A_b", "Ab", "--out", "data")


@pytest.mark.parametrize("game", ["Grey", "OneChannel", "Rgba", "Fractions", "Floats"])
def test_the_whole_picture_is_seen_in_every_form(game):
    with closing(GameEnv(game, 1, full_screen=True)) as env:
        assert np.array_equal(env.reset(seed=0)[0][0], np.tile(np.arange(0, 240, 30), (8, 1)))


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("Nan", "The reward of Nan must be a finite number"),
        ("Endless", "The reward of Endless must be a finite number"),
        ("Wordy", "The reward of Wordy must be a number"),
        ("Blind", "Blind must render"),
        ("Deep", "Deep must render"),
        ("Planes", "Planes must render"),
    ],
)
def test_a_bad_reward_or_picture_is_named_even_by_a_dry_run(dell, game, message):
    Path("spec.yaml").write_text(f"games: [Drip-v0, {game}]\ncycles: 1")
    assert message in dell.refuses("bench", "--spec", "spec.yaml", "--dry-run")
