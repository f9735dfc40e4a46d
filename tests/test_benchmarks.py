"""The manual's figures, and the results that they come from."""

import json
import re
import shutil

import pytest
from click.testing import CliRunner
from conftest import ROOT

import dellcli
from benchmarks import manual
from benchmarks.__main__ import main
from benchmarks.consoles._leads import lead_kept
from benchmarks.leaderboard import REPORTS
from benchmarks.measurements import RESULTS, Measurement, measurements

pytestmark = pytest.mark.fast


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """The results and the pages, where a test can change them."""
    root = tmp_path / "copy"
    results = shutil.copytree(RESULTS, root / "benchmarks" / "results")
    shutil.copytree(ROOT / "docs", root / "docs")
    shutil.copy(ROOT / "README.md", root)
    monkeypatch.setattr("benchmarks.measurements.RESULTS", results)
    monkeypatch.setattr("benchmarks.measurements.WORK", root / "runs")
    monkeypatch.setattr("benchmarks.manual.ROOT", root)
    monkeypatch.setattr("benchmarks.__main__.ROOT", root)
    monkeypatch.setattr("benchmarks.manual.leaderboard", manual.LEADERBOARD.read_text)
    return root


def benchmarks(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def change(name, edit):
    result = Measurement(name).result()
    edit(result)
    Measurement(name).path.write_text(json.dumps(result))


def test_every_table_is_that_of_its_result():
    assert not [*manual.rewritten()], "Run `scripts/benchmarks manual`."


def test_every_measurement_has_a_result_and_one_place_in_the_manual():
    places = [name for page in manual.pages() for _, name, _ in manual.PLACE.findall(page.read_text())]
    results = [path.relative_to(RESULTS).with_suffix("").as_posix() for path in RESULTS.rglob("*.*")]
    assert sorted(places) == sorted([*measurements(), "headline"])
    assert sorted(results) == sorted(measurements())


def test_a_new_result_reaches_the_manual_and_the_readme(copy):
    change("scores/stream", lambda result: result["report"]["metrics"].update(last_cycle_score=-7.654))
    assert benchmarks("manual").count("Wrote") == 2
    assert all("**−7.65**" in (copy / page).read_text() for page in ("README.md", "docs/results.md"))
    assert "Wrote" not in benchmarks("manual")


def test_a_figure_that_was_typed_is_written_over(copy):
    readme = copy / "README.md"
    true = readme.read_text()
    readme.write_text(re.sub(r"\*\*0\.\d\d", "**9.99", true))
    assert "Wrote README.md" in benchmarks("manual")
    assert readme.read_text() == true


def test_a_result_of_another_behaviour_is_named_and_marked(copy):
    change("scores/stream", lambda result: result["behaviour"].update({"learner:replay": 1}))
    assert "scores/stream is out of date: learner:replay was 1 and is" in benchmarks("manual")
    assert re.search(r"scores/stream .*\n +Out of date: learner:replay was 1", benchmarks("list"))
    assert all("out of date: learner:replay" in (copy / page).read_text() for page in ("README.md", "docs/results.md"))


def test_running_a_measurement_records_todays_behaviour(copy, monkeypatch):
    grain = Measurement("consoles/grain")
    grain.path.unlink()
    assert grain.changes() == ["it has no result"]
    monkeypatch.setattr(grain.module, "pretraining_games", lambda: ["Galaxian"])
    monkeypatch.setattr(grain.module, "benchmark_games", list)
    benchmarks("run", grain.name)
    result = grain.result()
    assert not grain.changes() and result["behaviour"].keys() == {"encoder:sprites", "environment:atari"}
    assert result["games"]["Galaxian"]["clean"] < result["threshold"] < result["games"]["Galaxian"]["video"]


@pytest.mark.parametrize("spec", ["quick", "transfer"])
def test_a_spec_ships_the_references_that_the_manual_shows(spec):
    shown = Measurement("rivals/references").result()["specs"][spec]["games"]
    shipped = dellcli.plan_bench(spec=spec).references
    assert {game: each.max_reward for game, each in shipped.items()} == {
        game: each["max_reward"] for game, each in shown.items()
    }


@pytest.mark.parametrize(
    ("name", "group"), [("scores/default_run", "default"), ("rivals/quick", "quick"), ("rivals/transfer", "transfer")]
)
def test_a_result_agrees_with_its_reports_on_the_leaderboard(name, group):
    result = Measurement(name).result()
    for method, runs in result["methods"].items():
        for run in runs:
            report = json.loads((REPORTS / group / f"{method}-seed{run['seed']}.json").read_text())
            assert run == report["metrics"] | {"seed": run["seed"]}
            assert report["config"]["behaviour"].items() <= result["behaviour"].items()


def test_a_lead_is_measured_from_random_play_in_the_same_console():
    home = {"agent": {"score": 110, "error": 0}, "random": {"score": 10, "error": 0}}
    there = {"agent": {"score": 85, "error": 3}}
    assert lead_kept(there, home) == pytest.approx({"lead_kept": 0.75, "lead_kept_error": 0.03})
    there["random"] = {"score": 35, "error": 4}
    assert lead_kept(there, home) == pytest.approx({"lead_kept": 0.5, "lead_kept_error": 0.05})
