"""Results in a notebook and in print."""

import base64
import csv
import re
import subprocess
import warnings
from pathlib import Path
from types import SimpleNamespace

import numba
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from invented import invent, sweep_of
from matplotlib import font_manager

import dellcli
from dellcli.benchmark import stream_run
from dellcli.benchmark.reports import read_report
from dellcli.reporting import charts, figures
from dellcli.reporting.export import side_by_side
from dellcli.reporting.finding import gather
from dellcli.reporting.leaderboard import leaderboard, single_run_group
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
    assert_it_fits(r"\input{usual}\clearpage\input{wide}")


def test_a_small_latex_table_is_whole_and_has_a_label_and_a_caption_for_readers(dell):
    def lesson(n):
        return {"curve": curve(9), "baseline": {"curve": curve(20), "scores": [30]}} if n else {}

    names = ["young (network=shallow, learner.envs=4)", "ewc (network=shallow, learner.envs=4)"]
    for place, method in enumerate(names):
        for seed in range(6):
            scores = {"A": 10 + seed + place, "B": 20 - seed * place}
            behaviour = {"environment:atari": 3}
            invent(f"runs/{place}-{seed}.json", method, seed, scores, lesson=lesson, start=0, behaviour=behaviour)
    dell("report", "runs", "--against", names[1], "--out", "results.tex")
    written = Path("results.tex").read_text()
    assert "continued" not in written and "behaviour" not in written
    assert r"\caption{DeLL(2, 2), 1,000 steps a switch, 1 episode, switch first}\label{tab:results-ranking}" in written
    assert len(set(re.findall(r"\\label{.*}", written))) == written.count(r"\begin{table}") == 5
    columns = "final_TNMR_trimmed,final_TNMR,final_TNMR_median,TNMR,plasticity_ratio,forward_transfer,MS,BS"
    dell("report", "runs", "--columns", columns, "--out", "turned.tex")
    turned = Path("turned.tex").read_text()
    assert "continued" not in turned and r"Mean score & \textbf{0.16" in turned
    assert_it_fits(r"\input{results} \input{turned} See Table \ref{tab:results-ranking}.")


def assert_it_fits(body):
    Path("paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper.tex"], capture_output=True, text=True)
    assert done.returncode == 0 and Path("paper.pdf").exists(), done.stdout
    assert not re.findall("Overfull.*|Float too large.*|.*multiply defined.*", done.stdout)


def curve(*scores):
    """Over a lesson of 1,000 steps."""
    return [{"steps": 1000 * n // len(scores), "episodes": 1, "score": score} for n, score in enumerate(scores, 1)]


def group_of(path):
    return leaderboard(gather([Path(path)])).groups[0]


def test_a_learning_curve_has_points_only_where_an_episode_ended():
    for seed, scores in enumerate([(None, 6, None, None, None), (None, None, None, 10, None)]):
        invent(f"runs/{seed}.json", "mine", seed, {"A": 1}, lesson=lambda n, scores=scores: {"curve": curve(*scores)})
    lines = [side_by_side(charts.learning(group_of(path))).axes[0].lines[0] for path in ("runs/0.json", "runs")]
    assert [line.get_xydata().tolist() for line in lines] == [[[400, 6]], [[400, 6], [800, 8]]]


@pytest.mark.parametrize(
    ("agent", "notes", "source"),
    [
        ("finetune", [], "the shared network"),
        ("modular", [], "nothing"),
        ("modular", [{"started_from": [0]}], "A"),
        ("not-installed", [], "not logged"),
    ],
)
def test_the_transfer_chart_names_the_true_source_and_leaves_a_tiny_gain_pale(agent, notes, source):
    ours, theirs = ([{"steps": 1000, "scores": [score]}] for score in (10.45, 10))
    lesson = {
        "checkpoints": ours,
        "baseline": {"curve": [], "scores": [10], "checkpoints": theirs},
        "diagnostics": notes,
    }
    invent("run.json", agent, 0, {"A": 1, "B": 1}, lesson=lambda n: lesson if n else {})
    axes = figures.transfer(read_report(Path("run.json"))).axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == [source]
    (image,) = axes.images
    assert image.get_array().item() == pytest.approx(0.005) and image.to_rgba(image.get_array()).min() > 0.9


def test_the_seeds_dots_lie_beside_the_intervals_line():
    sweep_of("a", [10, 12, 11, 15, 9, 13])
    group = group_of("runs")
    for chart, across in ((charts.scores(group), 1), (charts.costs(group), 0)):
        dots, mean, *_ = (line for line in side_by_side(chart).axes[0].lines if line.get_fillstyle() != "none")
        places = [line.get_transform().transform(line.get_xydata())[:, across] for line in (dots, mean)]
        assert len(places[0]) == 6 and min(abs(places[0] - places[1])) > dots.get_markersize()


def test_a_streams_times_leave_out_the_compiling_of_kernels(monkeypatch):
    monkeypatch.setattr(stream_run, "time", SimpleNamespace(perf_counter=lambda: 0))
    with stream_run._clock() as clock:
        assert clock() == 0
        numba.njit(lambda: 1)()
        assert clock() < 0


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
