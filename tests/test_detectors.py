"""Change detectors, which the playing agent, the learning agent and the export share."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT

import dellcli
from dellcli.agent.saved import SavedAgent
from dellcli.registry.components import configure_component

SAMPLES = ROOT / "tests" / "formats" / "v3"
FAULTY = """
from dellcli import Detector

class Deaf(Detector):
    def admit(self, frame):
        pass
    def is_strange(self, frame, opening):
        return False

class Jumpy(Detector):
    def __init__(self, options):
        self.seen = []
    def admit(self, frame):
        self.seen.append(frame)
    def is_strange(self, frame, opening):
        self.seen.append(frame)
        return True
"""


@pytest.fixture
def registry(monkeypatch):
    """With the manual's detector, and two faulty ones."""
    section = (ROOT / "docs" / "plugins.md").read_text().split("## A change detector of your own")[1]
    code, entry = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    Path("shades.py").write_text(code)
    Path("faulty_detectors.py").write_text(FAULTY)
    faulty = '[detectors]\ndeaf = "faulty_detectors:Deaf"\njumpy = "faulty_detectors:Jumpy"\n'
    Path("shades.toml").write_text(faulty + entry)
    monkeypatch.setenv("DELL_REGISTRY", str(Path("shades.toml").resolve()))


def test_the_manuals_detector_passes_its_check_and_is_scored_in_a_stream(dell, registry):
    assert dellcli.check_component("shades") == []
    Path("spec.yaml").write_text("games: [SpaceInvaders, Qbert]\ncycles: 1\n")
    report = dell.json("bench", "--stream", "--detector", "shades", "--spec", "spec.yaml", "--visit-steps", 60)
    assert report["config"]["detector"]["name"] == "shades"
    assert (report["metrics"]["changes"], report["metrics"]["median_steps_to_notice"]) == (1, 12)  # four looks


def test_the_check_names_a_detectors_faults(registry):
    assert ["no alarm" in fault for fault in dellcli.check_component("deaf")] == [True]
    faults = " ".join(dellcli.check_component("jumpy"))
    assert all(words in faults for words in ("raises an alarm", "changes the detector", "memory grows"))


def test_each_kind_of_deployed_agent_follows_its_detector(dell, registry):
    """Under one that raises no alarm, none of them notices the second game before the second look."""
    screens = np.concatenate(np.load(SAMPLES / "play.npz")["screens"])[:190]

    def last_game(folder, **settings):
        agent = dellcli.load_agent(folder, **settings)
        for screen in screens:
            agent(screen)
            agent.observe(0, False, False)
        return agent.game

    saved = SavedAgent.load(shutil.copytree(SAMPLES / "agent", Path("agent")))
    saved.manifest.system.detector = configure_component("detector", "deaf", {})
    saved.save(Path("agent"))
    dell("agent", "export", "agent", "--out", "export")
    for folder, settings in (("agent", {}), ("agent", {"learn": True}), ("export", {})):
        assert last_game(folder, **settings) == "SpaceInvaders"
        assert last_game(folder, detector="shades", **settings) == "Breakout"
