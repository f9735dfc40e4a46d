"""What a release stored must open in every later DeLL. Never regenerate these samples: add new ones."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUDGET

import dellcli
from dellcli import DellError
from dellcli.agent.saved import SavedAgent
from dellcli.dataset.folder import Dataset
from dellcli.storage import files, formats, store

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


def test_a_folder_is_verified_as_written_and_its_tensors_are_then_migrated(monkeypatch):
    def double(stored):
        stored["content"]["seed"] += 1
        stored["groups"]["policy-0"]["bias"] *= 2
        return stored

    folder = shutil.copytree(SAMPLES.with_name("v2") / "sprite", Path("agent"))
    content, groups = store.load(folder, "agent")
    monkeypatch.setitem(formats.MIGRATIONS, "agent", [*formats.MIGRATIONS["agent"], double])
    later, moved = store.load(folder, "agent")
    assert later["seed"] == content["seed"] + 1 and moved["policy-0"]["bias"].equal(2 * groups["policy-0"]["bias"])
    (folder / "manifest.json").write_text((folder / "manifest.json").read_text().replace("Breakout", "Pong"))
    with pytest.raises(DellError, match="altered"):
        store.load(folder, "agent")


@pytest.mark.parametrize("method", ["sprite", "packnet", "ewc", "clear"])
def test_an_agent_of_version_2_goes_on_learning(dell, method):
    """All four hold the same encoder and mapper, whose files are kept once."""
    for sample in ("sprite", method):
        shutil.copytree(SAMPLES.with_name("v2") / sample, "agent", dirs_exist_ok=True)
    before = SavedAgent.load(Path("agent"))
    lesson = dell.json("agent", "learn", "agent", "Qbert", "--method", method, *BUDGET)
    after = SavedAgent.load(Path("agent"))
    assert (
        lesson["task"] == len(before.manifest.tasks)
        and json.loads(Path("agent/manifest.json").read_text())["format_version"] == 3
    )
    if method in ("sprite", "packnet"):
        assert after.policy_hash(0) == before.policy_hash(0)
    else:
        assert any({"ewc_penalty", "clear_drift"} & set(note) for note in lesson["diagnostics"])


def test_a_version_that_is_not_a_number_is_named():
    Path("note.json").write_text('{"format": "dell-note", "format_version": "1"}')
    with pytest.raises(DellError, match="must be a whole number"):
        files.read_document(Path("note.json"), "note")


def test_a_stored_default_policy_plays_as_it_did_without_torch():
    program = f"""
import sys, numpy, dellcli
recorded = numpy.load({str(SAMPLES.with_name("v2") / "play.npz")!r})
player = dellcli.load_player({str(SAMPLES.with_name("v2") / "sprite")!r}, "Breakout")
taken = [player(frame[None], numpy.array([step == 0]))[0] for step, frame in enumerate(recorded["frames"][1])]
assert taken == recorded["sprite"][1].tolist()
assert not {{"torch", "ale_py", "gymnasium"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    with pytest.raises(DellError, match="through torch"):
        dellcli.load_player(SAMPLES.with_name("v2") / "packnet", 0)
