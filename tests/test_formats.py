"""What format version 1 stored must open in every later DeLL. Never regenerate these samples: add new ones."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import BUDGET

from dellcli.dataset.folder import Dataset
from dellcli.storage import files, formats

SAMPLES = Path(__file__).parent / "formats" / "v1"


def test_an_agent_plays_and_goes_on_learning(dell):
    shutil.copytree(SAMPLES / "agent", "agent")
    assert [task["game"] for task in dell.json("agent", "info", "agent")["tasks"]] == ["SpaceInvaders", "Assault"]
    assert dell.json("agent", "play", "agent", "Assault", "--episodes", 1)["label"] == "Assault"
    assert dell.json("agent", "learn", "agent", "Qbert", *BUDGET)["task"] == 2


def test_weights_a_spec_and_references_plan_a_run(dell):
    flags = ["--pretrained", SAMPLES / "weights", "--mapper", "nearest", "--spec", SAMPLES / "spec.yaml"]
    config = dell.json("bench", "--dry-run", *flags, "--references", SAMPLES / "references.json")["config"]
    assert config["beta"] == 3 and isinstance(config["weights"]["mapper"], str)
    assert config["references"]["Assault"]["min_episodes"] == 30


def test_each_format_has_its_own_version_and_migrations(monkeypatch):
    files.write_document(Path("old.json"), "note", {"text": "a"})
    steps = [lambda data: data | {"text": data["text"] + "b"}, lambda data: data | {"lines": [data["text"]]}]
    monkeypatch.setitem(formats.MIGRATIONS, "note", steps)
    assert files.read_document(Path("old.json"), "note")["lines"] == ["ab"]
    assert files.write_document(Path("new.json"), "note", {"lines": []})["format_version"] == 3
    assert files.read_document(Path("new.json"), "note")["lines"] == []
    assert files.document("dataset", {})["format_version"] == 1


def test_a_report_of_a_later_protocol_is_not_judged_by_this_one(dell):
    Path("later.json").write_text(
        json.dumps(json.loads((SAMPLES / "report.json").read_text()) | {"protocol_version": 99})
    )
    assert "needs a later DeLL" in dell.refuses("report", "--verify", "later.json")


def test_a_dataset_opens():
    (clip, *_) = Dataset.open(SAMPLES / "dataset").clips["Kaboom"]
    assert clip.frames().any() and len(clip.actions()) == len(clip.rewards()) == len(clip)


def test_a_report_is_ranked(dell):
    (row,) = dell.json("report", SAMPLES / "report.json")["groups"][0]["rows"]
    stated = json.loads((SAMPLES / "report.json").read_text())["metrics"]["final_TNMR"]
    assert row["metrics"]["final_TNMR"]["mean"]["value"] == pytest.approx(stated)
