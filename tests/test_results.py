"""Results in a notebook and in print."""

import base64
import csv
import re
import subprocess
import warnings
from pathlib import Path

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from invented import invent, sweep_of
from matplotlib import font_manager

import dellcli
from dellcli.benchmark.reports import read_report
from dellcli.reporting import charts
from dellcli.reporting.export import side_by_side
from dellcli.reporting.leaderboard import single_run_group
from dellcli.reporting.page import run_page
from dellcli.reporting.style import saved, styled
from dellcli.reporting.tables import run_tables


def logging_lesson(n):
    """From nothing, the second game scores 40, and the third is no better than random play."""
    curve = [{"steps": 500, "episodes": 0, "score": None}, {"steps": 1000, "episodes": 2, "score": 7}]
    notes = [{"steps": steps, "dormant_share": n / 10, "norms": {"first": steps}, "seed": 9} for steps in (500, 1000)]
    baseline = {"curve": curve, "scores": [[0, 40, 1][n]]} if n else None
    return {
        "curve": curve,
        "diagnostics": [*notes, {"steps": 1000, "mood": "=1+1", "tasks": [1], "diverged": 1.7e308}],
        "baseline": baseline,
    }


def pictures(page):
    return " ".join(base64.b64decode(data).decode() for data in re.findall(r'base64,([^"]+)"', page))


def test_tidy_tables_and_the_arrays_for_rliable():
    sweep_of("a", [10, 30], lesson=logging_lesson, start=0)
    sweep_of("b", [20])
    results = dellcli.load_results("runs", rename={"a": "Ours"})
    assert results.runs[["method", "seed", "plasticity_ratio"]].fillna(0).to_numpy().tolist() == [
        ["Ours", 0, 0.25],
        ["Ours", 1, 0.75],
        ["b", 0, 0],
    ]
    assert results.scores.groupby("method")["final_score"].mean().to_dict() == {"Ours": 20, "b": 20}
    assert results.lessons["plasticity_ratio"].dropna().tolist() == [0.25, 0.75]
    assert results.curves.groupby("from_nothing")["normalised"].agg(list).to_dict() == {
        False: [0.07] * 6,
        True: [0.07] * 4,
    }
    assert results.matrix.query("seed == 1 and game == 'B'")["score"].tolist() == [0, 30, 30, 30]
    last = results.diagnostics.query("seed == 1 and session == 3")
    assert last["norms/first"].tolist()[:2] == [500, 1000] and last["dormant_share"].mean() == 0.2
    assert last["logged/seed"].max() == 9 and last["tasks"].tolist()[-1] == "[1]"
    assert {name: array.tolist() for name, array in results.arrays().items()} == {
        "Ours": [[0.1] * 3, [0.3] * 3],
        "b": [[0.2] * 3],
    }
    assert dellcli.load_results([Path("runs/b-0")]).matrix.query("game == 'A'").empty
    invent("runs/other.json", "a", 0, {"A": 1})
    with pytest.raises(dellcli.DellError, match="Choose a group from 1 to 2"):
        dellcli.load_results("runs").arrays()


def test_compare_does_what_the_command_does(dell):
    sweep_of("a", [10, 30])
    sweep_of("b", [20])
    found = dellcli.compare("runs", against="b", columns=["MS"], rename={"a": "Ours"}, out="python.md")
    flags = ["--against", "b", "--columns", "MS", "--rename", "a", "Ours", "--out", "command.md"]
    assert found == dell.json("report", "runs", *flags)
    assert Path("python.md").read_text() == Path("command.md").read_text()
    assert "| Method | Seeds | MS |\n| --- | --- | --- |\n| Ours | 2 | 1 |" in Path("python.md").read_text()
    assert "Did you mean forgetting" in dell.refuses("report", "runs", "--columns", "forgeting")
    assert "two rows “b”" in dell.refuses("report", "runs", "--rename", "a", "b")
    assert "no run is of “c”" in dell.refuses("report", "runs", "--rename", "c", "d")
    with pytest.raises(dellcli.DellError, match="Did you mean against"):
        dellcli.compare("runs", agianst="b")


def test_sweep_does_what_the_command_does(dell, spec, report, finished_run):
    """Its one run is put in place beforehand, under the name that the command gives it."""
    flags = {"preset": "smoke", "learn_steps": 512, "episodes": 1, "threads": 1}
    words = [f"--{key.replace('_', '-')}={value}" for key, value in flags.items()]
    plan = dell.json("sweep", "--spec", spec, "--seeds", 0, "--grid", "learner.envs=2", *words, "--dry-run")
    folder = Path(plan["runs"][0]["folder"])
    folder.mkdir(parents=True)
    for name in ("config.json", "report.json"):
        (folder / name).write_bytes((finished_run / name).read_bytes())
    (run,) = dellcli.sweep(specs=[spec], seeds=range(1), grid={"learner.envs": [2]}, **flags)["runs"]
    assert (run["folder"], run["status"]) == (str(folder), "done before")
    with pytest.raises(dellcli.DellError, match="give a list as 'methods'"):
        dellcli.sweep(method="ewc")


def test_whatever_a_lesson_logs_is_drawn_and_exported(dell):
    sweep_of("a", [10], lesson=logging_lesson)
    report = read_report(Path("runs/a-0"))
    page = run_page(report)
    assert all(f"<figcaption>{name}<" in page for name in ("dormant_share", "norms/first", "logged/seed"))
    assert "plasticity ratio" in pictures(page) and "mood" not in page and "diverged" not in page
    (chart,) = charts.diagnostics(single_run_group(report))
    (line,) = side_by_side(chart).axes[0].lines
    assert line.get_xydata().tolist() == [[0.5, 0], [1, 0], [1.5, 0.1], [2, 0.1], [2.5, 0.2], [3, 0.2]]
    assert chart.data.rows[2][chart.data.header.index("mood")] == "=1+1"


@pytest.mark.parametrize(("notes", "places"), [([{"share": 0.25}, {"share": 0.3}], [0.25, 0.3]), ([{}, {}], [0.5, 1])])
def test_diagnostics_without_steps_are_drawn_too(notes, places):
    invent("old.json", "old", 0, {"A": 1}, lesson=lambda n: {"diagnostics": [note | {"loss": 3} for note in notes]})
    (chart,) = charts.diagnostics(single_run_group(read_report(Path("old.json"))))
    assert side_by_side(chart).axes[0].lines[0].get_xdata().tolist() == places


def test_what_does_not_apply_is_left_out_or_explained():
    baseline = {"baseline": {"curve": [], "scores": [0]}}
    report = read_report(Path(invent("run.json", "mine", 0, {"A": 1}, maximum=None, lesson=lambda n: baseline)))
    shown = {row[0] for row in run_tables(report)[1].rows}
    assert shown == {"MS", "MG", "MG_kb", "MI", "LS", "learn_steps", "learn_seconds"}
    page = run_page(report)
    assert "against the references" not in page and "Diagnostics" not in page
    assert "No episode ended" in pictures(page) and "No lesson from nothing was" in pictures(page)


def test_the_latex_compiles_and_fits_the_page(dell):
    games = [f"SpaceInvaders-m{n}" for n in range(45)]
    names = ["best", "[WORST] *$x_1$ \\input{a} 50% & #~^<|>", "W" * 70, "a method (with.options=1e-05, and.more=True)"]
    for place, method in enumerate(names):
        for seed in range(6):
            scores = dict.fromkeys(games, 12345.0 * (seed + 1) / (place + 1))
            invent(f"runs/{place}-{seed}.json", method, seed, scores, maximum=1e5)
    dell("report", "runs", "--against", "best", "--out", "usual.tex")
    dell("report", "runs", "--columns", "final_TNMR,TNMR,forgetting,MS,BS,MI,learn_seconds", "--out", "wide.tex")
    dell("report", *Path("runs").glob("[03]-*"), "--rename", names[3], "Theirs", "--out", "plain.tex")
    first = Path("plain.tex").read_text().partition(r"\end{table}")[0]
    assert "TNMR" not in first and "(MB)" in first and r"\textbf{0.432" in first and r"\textbf{0.108" not in first
    Path("paper.tex").write_text(
        r"\documentclass{article}\begin{document}\input{usual}\clearpage\input{wide}\end{document}"
    )
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper.tex"], capture_output=True, text=True)
    assert done.returncode == 0 and Path("paper.pdf").exists(), done.stdout
    assert not re.findall("Overfull.*|Float too large.*", done.stdout)


def test_a_label_in_chinese_is_drawn_with_a_font_of_the_system(monkeypatch):
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "mine"])
    builder.setupCharacterMap({ord("我"): "mine"})
    builder.setupGlyf(dict.fromkeys([".notdef", "mine"], TTGlyphPen(None).glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys([".notdef", "mine"], (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Invented", "styleName": "Regular", "psName": "Invented"})
    builder.setupOS2()
    builder.setupPost()
    builder.save("invented.ttf")
    Path("damaged.ttf").write_text("no font")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(path.resolve()) for path in Path().glob("*.ttf")])
    chart = charts.scores(single_run_group(read_report(Path(invent("run.json", "我", 0, {"A": 1})))))
    with warnings.catch_warnings(action="error"), styled(chart.words):  # matplotlib warns of each box that it draws
        assert b"Invented" in saved(side_by_side(chart), "pdf")


def test_a_figures_numbers_have_a_row_for_each_seed(dell):
    sweep_of("a", [10, 30], maximum=None)
    dell("report", "runs", "--figures", "figures")
    rows = csv.DictReader(Path("figures/games.csv").read_text().splitlines())
    assert [(row["seed"], row["final_score"]) for row in rows if row["game"] == "A"] == [("0", "10.0"), ("1", "30.0")]
