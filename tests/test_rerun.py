"""`dell rerun`."""

import json
from pathlib import Path

import pytest
from conftest import scores_of

import dellcli
from dellcli.benchmark.records import Report
from dellcli.benchmark.reports import read_report
from dellcli.benchmark.rerun import compare_runs


def test_a_rerun_has_equal_scores_and_names_what_differs(dell, finished_run, report):
    found = dell.json("rerun", finished_run, "--out", "again")
    assert found["equal"] and not (found["scores"] or found["code"] or found["versions"] or found["machine"])
    assert scores_of(json.loads(Path("again/report.json").read_text())) == scores_of(report)
    assert "nothing would be run again" in dell.refuses("rerun", finished_run, "--out", "again")

    report["sessions"][0]["scores"] = [1e6]
    report["config"]["fingerprints"]["learner source"] = "0"
    report["provenance"]["packages"]["torch"] = "1.0"
    report["provenance"]["hardware"]["machine"] = "abacus"
    found = compare_runs(Report.model_validate(report), read_report(Path("again")))
    assert not found.equal and found.scores == ["session 1, SpaceInvaders"]
    assert found.code == ["the learner source has changed"]
    assert "torch" in found.versions[0] and "abacus" in found.machine[0]


def test_a_stream_is_run_again_too(dell):
    Path("one.yaml").write_text("games: [SpaceInvaders]\ncycles: 1")
    flags = ["--spec", "one.yaml", "--visit-steps", 300, "--delay", 6, "--seed", 3, "--threads", 1]
    dell("bench", "--stream", *flags, "--strategy", "l2", "--set", "l2.strength=2", "--out", "first")
    found = dellcli.rerun("first/report.json", out="again")
    assert found["equal"] and found["code"] == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda config: config["selector"].update(name="trap:Trap"), "needs the selector 'trap:Trap'"),
        (lambda config: config.update(method="mine"), "needs the method 'mine'"),
        (lambda config: config["learner"]["options"].update(hook="./trap.py"), "names the Python file"),
        (lambda config: config["weights"].update(encoder="0"), "--pretrained"),
        (
            lambda config: (
                config["fingerprints"].update({"learner.view file": "0"})
                or config["learner"]["options"].update(view="data/gone.bin")
            ),
            "needs the file data/gone.bin",
        ),
    ],
)
def test_a_rerun_that_lacks_something_names_it_and_imports_nothing(dell, report, monkeypatch, change, message):
    Path("trap.py").write_text("open('sprung', 'w')")
    monkeypatch.syspath_prepend(".")
    change(report["config"])
    Path("report.json").write_text(json.dumps(report))
    assert message in dell.refuses("rerun", "report.json", "--out", "again")
    assert not Path("sprung").exists() and not Path("again").exists()
