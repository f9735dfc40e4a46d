import json
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import jsonschema
import numpy as np
import pytest
from conftest import BUDGET, TINY, scores_of
from safetensors.torch import load_file

import dellcli
from dellcli.benchmark import references
from dellcli.benchmark.records import report_schema
from dellcli.benchmark.references import measure_minimum, shipped_references
from dellcli.envs.games import DATA, benchmark_games


def references_with(path, minimum):
    games = {
        game: shipped_references()[game].model_dump() | {"min_reward": minimum} for game in ("Assault", "SpaceInvaders")
    }
    Path(path).write_text(json.dumps({"format": "dell-references", "format_version": 1, "games": games}))
    return path


def test_the_report_follows_its_schema(report):
    schema = json.loads((DATA / "report.schema.json").read_text())
    assert schema == report_schema()
    jsonschema.validate(report, schema)


def test_new_games_are_learned_and_old_ones_recognised(report):
    first, second, third = report["sessions"]
    assert (first["reason"], second["reason"]) == ("no policy", "unknown")
    assert third["identity"]["task"] == 0 and len(third["probe_scores"]) == 3
    assert report["metrics"]["identification_accuracy"] == 1 and report["full_screen"]


def test_sizes_are_those_of_the_stored_tensors(report, finished_run):
    sizes = {
        path.name: sum(each.nbytes for each in load_file(path).values())
        for path in finished_run.glob("agent/*.safetensors")
    }
    buffer = sum(size for name, size in sizes.items() if name.startswith("buffer"))
    assert report["metrics"]["BS"] == buffer / 1e3 == 2 * 16 * 512 * 2 / 1e3
    assert report["metrics"]["MS"] == (sum(sizes.values()) - buffer) / 1e6 < 8
    assert all(size < 550_000 for name, size in sizes.items() if name.startswith("policy"))


def test_a_finished_run_is_printed_again_and_never_overwritten(dell, spec, report, finished_run):
    assert dell.json("bench", "--spec", spec, *TINY, "--out", finished_run) == report
    assert "seed is 0 there and 1 here" in dell.refuses(
        "bench", "--spec", spec, *TINY, "--out", finished_run, "--seed", 1
    )
    Path("mine").mkdir()
    Path("mine/notes.txt").touch()
    assert "not empty" in dell.refuses("bench", "--out", "mine")


def test_under_first_each_game_is_learned_once_and_nothing_is_forgotten(spec, report):
    found = dellcli.bench(
        spec=spec, learn_steps=512, episodes=1, threads=1, switch="first", seed=1, settings={"learner.envs": 2}
    )
    assert [each["reason"] for each in found["sessions"]] == ["first visit", "first visit", "revisit"]
    assert (found["metrics"]["learn_steps"], found["metrics"]["forgetting"]) == (1024, 0)
    assert scores_of(found) != scores_of(report)


@pytest.mark.parametrize(
    ("switch", "minimum", "mode", "task"),
    [("score", -1, "evaluate", 0), ("score", 1e6, "learn", 1), ("auto", 1e6, "learn", 0)],
)
def test_what_a_revisit_does_under_each_rule(dell, switch, minimum, mode, task):
    Path("spec.yaml").write_text("games: [SpaceInvaders]\nbeta: 2")
    found = dell.json(
        "bench", "--spec", "spec.yaml", *TINY, "--switch", switch, "--references", references_with("r.json", minimum)
    )
    assert (found["sessions"][1]["mode"], found["sessions"][1]["task"]) == (mode, task)
    assert found["games"][0]["mar_from_closing"] == (minimum > 0)


@pytest.mark.parametrize("method", ["random", "e2e"])
@pytest.mark.slow
def test_single_policy_methods_do_not_grow(dell, spec, method):
    found = dell.json("bench", "--spec", spec, *TINY, "--switch", "first", "--method", method)
    assert [found["metrics"][key] for key in ("MG", "BS", "BG", "identification_accuracy")] == [0, 0, 0, None]
    assert found["sessions"][1]["overwrote"] == "SpaceInvaders"


@pytest.mark.slow
def test_transfer_is_measured_against_the_same_lesson_from_nothing(dell, spec):
    flags = ["bench", "--spec", spec, *TINY, "--switch", "first", "--method", "ego"]
    plain, reusing = dell.json(*flags), dell.json(*flags, "--transfer", "--hints")
    assert reusing["sessions"][1]["baseline"]["scores"] == plain["sessions"][1]["scores"]
    assert any("started_from" in note for note in reusing["sessions"][1]["diagnostics"])
    assert reusing["config"]["hints"] and reusing["metrics"]["learn_steps"] == 1024
    assert reusing["metrics"]["forgetting"] == 0 and plain["metrics"]["forward_transfer"] is None


@pytest.mark.slow
def test_hints_keep_unrelated_policies_out_of_the_trials(dell, tmp_path):
    spec = tmp_path / "genres.yaml"
    spec.write_text("games: [Assault, Qbert, SpaceInvaders]\nsessions: [Assault, Qbert, SpaceInvaders, Qbert]\n")
    found = dell.json(
        "bench", "--spec", spec, *TINY, "--switch", "first", "--method", "ego", "--transfer", "--hints", "--no-baseline"
    )
    tried = [[note["tried"] for note in each["diagnostics"] if "tried" in note] for each in found["sessions"][:3]]
    assert tried == [[], [], [[0]]]
    assert "Trials:" in next(Path("runs").glob("*/report.html")).read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--alpha 5 --beta 4", "at least as many sessions"),
        ("--cycles 2 --beta 4", "Leave out --beta"),
        ("--alpha 58 --beta 200", "from 1 to 57"),
        ("--mapper nearst", "Did you mean nearest"),
        ("--method cek", "Did you mean cec"),
        ("--method ego --set learner.epoch=1", "Did you mean epochs"),
        ("--set learner.lr=nan", "lr"),
        ("--set lr=1", "KIND.OPTION"),
        ("--pretrained nowhere", "no manifest.json"),
        ("--learn-steps 10 --set learner.envs=32", "at least 512"),
        ("--learner sb3 --transfer", "cannot reuse"),
        ("--method ewc --transfer", "no option for transfer"),
        ("--transfer --set agent.transfer=false", "Leave one out"),
        ("--transfer --no-transfer", "both ways"),
        ("--seed 1 --alpha 2 --seed=2", "--seed takes one value, and is given both 1 and 2"),
        ("--set learner.lr=1 --set learner.lr=2", "learner.lr takes one value"),
        ("--method ewc --learner ppo-e2e --dry-run", "needs the learner"),
        ("--encoder timm --set encoder.model=resnet81 --dry-run", "timm has no model"),
        ("--out /dev/null/run --dry-run", "Cannot write"),
        ("--method meta --alpha 40 --beta 80", "at most 32"),
        ("--encoder random --mapper meta", "dell pretrain --encoder random --mapper meta"),
    ],
)
def test_mistakes_are_refused_before_any_work(dell, flags, message):
    assert message in dell.refuses("bench", *flags.split())
    assert not Path("runs").exists()


def test_flags_that_change_nothing_are_accepted(dell):
    plain = dell.json("bench", "--dry-run", "--method", "ewc")["out"]
    assert dell.json("bench", "--dry-run", "--method", "ewc", "--method=ewc", "--no-transfer")["out"] == plain


def test_a_registry_that_is_nested_too_deeply_is_refused(dell):
    Path("deep.toml").write_text("a = " + "[" * 5000 + "]" * 5000)
    assert "nested too deeply" in dell.refuses("plugins", "--registry", "deep.toml")


def test_the_estimate_expects_the_lessons_that_a_run_gives(spec, report):
    lessons = [session for session in report["sessions"] if session["mode"] == "learn"]
    plan = dellcli.plan_bench(spec=spec)
    assert (plan.lessons, plan.scorings) == (len(lessons), len(report["sessions"]) + len(report["closing"]))


def test_the_estimate_grows_with_the_work_and_leaves_out_what_is_cached(monkeypatch):
    """A process times the machine once, so its estimates can be compared exactly."""
    monkeypatch.setenv("DELL_CACHE", "cache")
    Path("spec.yaml").write_text("games: [Freeway]\nbeta: 2")

    def minutes(**flags):
        return dellcli.plan_bench(**{"spec": "spec.yaml", "threads": 1, "device": "cpu"} | flags).estimated_minutes

    usual = minutes()
    for more in ({"episodes": 17}, {"switch": "always"}, {"matrix": True}, {"screen": "video"}):
        assert minutes(**more) > usual
    lesson = minutes(learn_steps=200_000) - usual
    assert minutes(learn_steps=400_000) - usual == pytest.approx(3 * lesson) and lesson > 0
    assert minutes(method="cec", encoder="random") > minutes(method="cec"), "its mapper has to be fitted first"
    uncached = minutes(episode_steps=2)
    references.default_references(["Freeway"], 1, episode_steps=2)
    assert minutes(episode_steps=2) < uncached


def test_python_arguments_are_checked_as_flags_are():
    config = dellcli.plan_bench(learn_steps=1e5, seed=np.int64(3), alpha=np.int32(2), episodes=np.int64(4)).config
    assert json.loads(json.dumps(config)) == dellcli.plan_bench(seed=3, alpha=2, episodes=4).config
    for name, value in {"threads": -1, "learn_steps": 0.5, "seed": -1, "device": "gpu", "episode": 1}.items():
        with pytest.raises(dellcli.DellError, match=name):
            dellcli.plan_bench(**{name: value})


def test_transfer_without_a_mapper_is_pointed_out(dell):
    assert "changes nothing" in dell.run("bench", "--dry-run", "--method", "random", "--transfer").stderr


def test_a_game_that_pretraining_saw_needs_a_flag_and_is_reported(dell):
    Path("spec.yaml").write_text("games: [Kaboom]\nbeta: 2")
    assert "--allow-overlap" in dell.refuses("bench", "--spec", "spec.yaml")
    found = dell.json("bench", "--spec", "spec.yaml", *TINY, "--allow-overlap", "--switch", "first")
    assert found["overlap"] == ["Kaboom"] and found["metrics"]["final_TNMR"] is None


def test_the_shipped_references_are_complete_and_can_be_measured_again():
    shipped = shipped_references()
    assert sorted(shipped) == sorted(benchmark_games())
    assert measure_minimum("Breakout", 1) == shipped["Breakout"]
    assert all(shipped[game].flaw() for game in ("Solaris", "Skiing", "Tennis")) and not shipped["Pong"].flaw()


@pytest.mark.slow
def test_calibrated_references_replace_the_published_ones(dell):
    measured = dell.json("calibrate", "breakout", *BUDGET, "--out", "measured")["games"]["Breakout"]
    assert measured["max_source"] == "ppo-e2e, 512 steps"
    Path("spec.yaml").write_text("games: [Breakout]\nbeta: 2")
    found = dell.json("bench", "--spec", "spec.yaml", *TINY, "--references", "measured", "--switch", "first")
    assert found["games"][0]["max_reward"] == measured["max_reward"]
    assert found["metrics"]["MAR"] == [fmean(found["sessions"][1]["scores"])]
    assert "no references for" in dell.refuses("bench", "--references", "measured")


@pytest.mark.parametrize("command", ["--help", "games", "plugins"])
def test_listing_does_not_import_torch(command):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dellcli", command], capture_output=True, text=True
    )
    assert result.returncode == 0 and "click" in result.stderr and "torch" not in result.stderr


def test_a_file_browsers_leavings_do_not_claim_a_folder(dell):
    Path("out").mkdir()
    Path("out/.DS_Store").write_bytes(b"\0")
    dell("bench", "--dry-run", "--out", "out")
    Path("out/notes.txt").write_text("mine")
    assert "not empty" in dell.refuses("bench", "--dry-run", "--out", "out")
