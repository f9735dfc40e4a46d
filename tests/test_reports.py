import base64
import copy
import csv
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import ROOT

import dellcli

HOSTILE = '=cmd|"<script>alert(1)</script>" & $x_1$ \\input{a} 50%'


def write(name, report, **config):
    changed = copy.deepcopy(report)
    changed["config"] |= config
    Path(name).write_text(json.dumps(changed))
    return name


def test_seeds_share_a_row_and_other_options_get_their_own(dell, report):
    learner = report["config"]["learner"]
    faster = learner | {"options": learner["options"] | {"lr": 0.5}}
    write("a.json", report), write("b.json", report, seed=1), write("c.json", report, learner=faster)
    write("a-again.json", report)
    (group,) = dell.json("report", ".")["groups"]
    assert {"learner.lr=0.5" in row["label"]: row["seeds"] for row in group["rows"]} == {False: [0, 1], True: [0]}
    assert group["rows"][0]["metrics"]["final_TNMR"]["mean"]["value"] == pytest.approx(report["metrics"]["final_TNMR"])


def test_two_timm_models_beside_another_encoder_are_told_apart(dell, report):
    write("vae.json", report)
    weights = report["config"]["weights"] | {"mapper": "refitted"}
    for model in ("resnet18", "resnet50"):
        encoder = {"kind": "encoder", "name": "timm", "options": {"model": model}}
        write(f"{model}.json", report, encoder=encoder, weights=weights)
    (group,) = dell.json("report", ".")["groups"]
    assert {row["label"].partition(" ")[2].replace(", learner.envs=2", "") for row in group["rows"]} == {
        "(encoder=sprites)",
        "(encoder=timm, encoder.model=resnet18)",
        "(encoder=timm, encoder.model=resnet50)",
    }


def test_a_run_with_transfer_says_so_even_alone(dell, report):
    agent = report["config"]["agent"]
    reusing = write("a.json", report, agent=agent | {"options": agent["options"] | {"transfer": True}})
    assert "transfer=" in dell("report", reusing) and "transfer=" not in dell("report", write("b.json", report))


@pytest.mark.parametrize("change", [{"learn_steps": 9999}, {"switch": "score"}, {"hints": True}])
def test_other_conditions_are_never_ranked_together(dell, report, change):
    assert len(dell.json("report", write("a.json", report), write("b.json", report, **change))["groups"]) == 2


def test_other_hint_texts_and_protocols_are_ranked_apart(dell, report):
    schedule = copy.deepcopy(report["config"]["schedule"])
    schedule["games"][0]["description"] = "Hold the button."
    write("a.json", report, hints=True), write("b.json", report, hints=True, schedule=schedule)
    (
        write("c.json", report),
        write("d.json", report, schedule=schedule),
        write("e.json", report | {"protocol_version": 1}),
    )
    assert len(dell.json("report", ".")["groups"]) == 4


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (lambda report: report["metrics"].update(final_TNMR=0.9), "final_TNMR is 0.9"),
        (lambda report: report["closing"][0].update(scores=[1e5]), "final_score"),
        (lambda report: report["games"][0].update(max_reward=900), "DeLL ships"),
        (lambda report: report["sessions"].pop(), "do not follow the schedule"),
        (lambda report: report["config"].update(learn_steps=256), "more than 256 steps"),
    ],
)
def test_a_report_that_contradicts_its_log_is_rejected(dell, report, tamper, message):
    dell("report", "--verify", write("good.json", report))
    tamper(report)
    assert message in dell.refuses("report", "--verify", write("bad.json", report))


def test_names_stay_text_in_every_format(dell, report):
    outs = [f"--out=board.{kind}" for kind in ("html", "csv", "tex", "md", "json")]
    assert "<script>" in dell("report", write("a.json", report, method=HOSTILE), *outs)
    assert "<script" not in Path("board.html").read_text() and "&lt;script&gt;" in Path("board.html").read_text()
    assert next(csv.DictReader(Path("board.csv").read_text().splitlines()))["method"] == "'" + HOSTILE
    assert r"\input" not in Path("board.tex").read_text() and r"\$x\_1\$" in Path("board.tex").read_text()
    assert r"cmd\|" in Path("board.md").read_text() and "<script>" not in Path("board.md").read_text()


def test_a_runs_page_holds_its_pictures_and_needs_no_network(finished_run):
    page = (finished_run / "report.html").read_text()
    sessions = json.loads((finished_run / "report.json").read_text())["sessions"]
    notes = [note for session in sessions for note in session["diagnostics"]]
    logged = {key for note in notes for key, value in note.items() if isinstance(value, int | float)} - {"steps"}
    pictures = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'base64,([^"]+)"', page)]
    assert len(pictures) == 6 + len(logged) and "SpaceInvaders" in "".join(pictures[0].itertext())
    assert "http:" not in page and "https:" not in page


def test_an_input_is_not_overwritten_and_an_empty_folder_is_refused(dell, report):
    assert "holds no report" in dell.refuses("report", ".")
    assert "one of the reports" in dell.refuses("report", write("a.json", report), "--out", "a.json")


def test_the_releases_report_of_quick_keeps_its_figures_though_the_spec_has_other_references(dell):
    released = ROOT / "tests" / "formats" / "v3" / "report.json"
    (group,) = dell.json("report", released, "--out", "board.html")["groups"]
    stated = json.loads(released.read_text())
    assert group["rows"][0]["metrics"]["final_TNMR"]["mean"]["value"] == stated["metrics"]["final_TNMR"]
    assert stated["config"]["references"] != dellcli.plan_bench(spec="quick").config["references"]


def test_against_adds_a_comparison_and_figures_come_with_their_numbers(dell, report):
    for method in ("theirs", "mine"):
        for seed in (0, 1):
            write(f"{method}{seed}.json", report, method=method, seed=seed)
    (found,) = dell.json("report", ".", "--against", "theirs", "--figures", "figures")["comparisons"]
    assert (found["method"], found["seeds"], found["probability_of_improvement"]) == ("mine", [0, 1], 0.5)
    assert "scores the same as “theirs”" in found["sentence"]
    assert "Did you mean theirs" in dell.refuses("report", ".", "--against", "thiers")
    for name in ("scores", "profiles", "costs", "games"):
        assert Path(f"figures/{name}.pdf").read_bytes().startswith(b"%PDF") and Path(f"figures/{name}.png").exists()
    first = next(csv.DictReader(Path("figures/scores.csv").read_text().splitlines()))
    assert float(first["final_TNMR"]) == pytest.approx(report["metrics"]["final_TNMR"])
