"""Streams: running one, sweeping several, and comparing them."""

import json
import threading
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from invented import invent, invent_stream
from safetensors.numpy import load_file

import dellcli
from dell_builtin.encoders.sprites.encoder import SpriteEncoder
from dellcli.agent.deployed.learning import LearningAgent
from dellcli.benchmark import stream_run
from dellcli.benchmark.references import Reference
from dellcli.benchmark.reports import read_report
from dellcli.benchmark.stream_metrics import last_cycle, stream_metrics
from dellcli.benchmark.stream_records import StreamLog
from dellcli.experiments import sweep
from dellcli.reporting import figures

RELEASED = ROOT / "tests" / "formats" / "v3" / "stream-report.json"
SHORT = ["--stream", "--learn-steps", 500, "--visit-steps", 300, "--delay", 6, "--threads", 1, "--out", "run"]


def test_visits_that_are_shorter_than_a_warm_up_are_noticed_and_counted_under_their_own_games(dell):
    Path("spec.yaml").write_text("games: [Assault, Gopher]\ncycles: 2\n")
    report = dell.json("bench", "--stream", "--spec", "spec.yaml", "--learn-steps", 2400, "--visit-steps", 250)
    turns = [(change["task"], change["opened_in"]) for visit in report["visits"] for change in visit["changes"]]
    assert turns == [(0, "Assault"), (0, "Gopher")] * 2
    assert report["metrics"]["never_noticed"] == report["metrics"]["visits_under_another_games_task"] == 0


def test_a_stream_is_resumed_and_notices_its_changes(dell, monkeypatch):
    Path("spec.yaml").write_text("games: [SpaceInvaders, Qbert]\ncycles: 2\n")
    visit, played = stream_run._visit, []

    def failing(stream, agent, history, *others):
        played.append(len(history.visits))
        if played == [0, 1]:
            raise KeyboardInterrupt
        return visit(stream, agent, history, *others)

    monkeypatch.setattr(stream_run, "_visit", failing)
    assert dell.run("bench", "--spec", "spec.yaml", *SHORT).exit_code
    assert "Unfinished: run" in dell.refuses("report", "run")
    report = dellcli.bench(
        stream=True, spec="spec.yaml", learn_steps=500, visit_steps=300, delay=6, threads=1, out="run"
    )
    assert played == [0, 1, 1, 2, 3] and report == json.loads(Path("run/report.json").read_text())
    assert (report["format"], report["format_version"], report["config"]["delay"]) == ("dell-stream-report", 1, 6)
    assert [(each["task"], each["restarted"]) for each in report["visits"]] == [
        (0, True),
        (1, True),
        (0, False),
        (1, False),
    ]
    assert [report["metrics"][name] for name in ("changes", "noticed_promptly", "false_changes")] == [2, 2, 0]
    assert "resumed before visit 2" in dell("bench", "--spec", "spec.yaml", *SHORT) and len(played) == 5
    stored = {
        path.name: sum(each.nbytes for each in load_file(path).values())
        for path in Path("run/agent").glob("*.safetensors")
    }
    buffer = sum(size for name, size in stored.items() if name.startswith("buffer"))
    assert (report["metrics"]["MS"], report["metrics"]["BS"]) == ((sum(stored.values()) - buffer) / 1e6, buffer / 1e3)
    assert dell.json("report", "run")["groups"][0]["rows"][0]["metrics"]["MI"]["mean"]["value"] > 0
    assert "The task that played" in Path("run/report.html").read_text()
    assert [task["game"] for task in dell.json("agent", "info", "run")["tasks"]] == ["SpaceInvaders", "Qbert"]
    assert "seed is 0 there and 2 here" in dell.refuses("bench", "--spec", "spec.yaml", *SHORT, "--seed", 2)


def test_in_real_time_the_game_runs_on_under_the_last_action_and_calibrating_holds_up_no_step(dell, monkeypatch):
    """The agent's clock is the test's own. Only its 40th step takes any time, and that takes five steps."""
    Path("spec.yaml").write_text("games: [SpaceInvaders]\ncycles: 1\n")
    chosen, played, steps_while_calibrating = [], [], []
    call, play, calibrate = LearningAgent.__call__, stream_run._play, SpriteEncoder.calibrate

    def waiting_for_play(*arguments):
        assert threading.current_thread() is not threading.main_thread()
        before, deadline = len(chosen), time.monotonic() + 60
        while len(chosen) < before + 5 and time.monotonic() < deadline:
            time.sleep(0.01)
        steps_while_calibrating.append(len(chosen) - before)
        return calibrate(*arguments)

    flags = ["--spec", "spec.yaml", "--learn-steps", 400, "--visit-steps", 500, "--realtime", "--out", "run"]
    monkeypatch.setattr("dellcli.benchmark.stream_run.rehearse_stepwise", lambda training: None)
    monkeypatch.setattr("dellcli.benchmark.config.rehearse", lambda training, games: None)
    monkeypatch.setattr(SpriteEncoder, "calibrate", waiting_for_play)
    monkeypatch.setattr(LearningAgent, "__call__", lambda *each: chosen.append(call(*each)) or chosen[-1])
    monkeypatch.setattr(stream_run, "_play", lambda env, actions: played.append(actions) or play(env, actions))
    monkeypatch.setattr(stream_run, "_clock", lambda: nullcontext(lambda: 0.34 * (len(chosen) >= 40)))
    report = dell.json("bench", "--stream", *flags)
    assert played[39] == [chosen[38]] * 5 + [chosen[39]] and sum(map(len, played)) == 500
    assert (report["visits"][0]["missed_steps"], report["config"]["realtime"]) == (5, True)
    assert min(steps_while_calibrating) >= 5 and report["metrics"]["late_share"] == 1 / 495
    assert "in real time" in " ".join(dell("report", "run").split())


def test_the_physical_spec_is_planned_and_what_cannot_run_is_refused(dell):
    plan = dell.json("bench", "--stream", "--spec", "physical", "--method", "ewc", "--dry-run")
    assert (plan["config"]["alpha"], plan["config"]["beta"]) == (8, 24) and plan["estimated_minutes"] > 1
    assert "Add --stream" in dell.refuses("bench", "--realtime")
    assert "--matrix has no use" in dell.refuses("bench", "--stream", "--matrix")
    assert "--episodes has no use" in dell.refuses("sweep", "--stream", "--episodes", 3)
    assert "step by step" in dell.refuses("bench", "--stream", "--method", "cec", "--dry-run")
    assert not Path("runs").exists()


def test_the_metrics_follow_from_the_log():
    def visit(game, task, *turns, scores=(), restarted=False):
        changes = [{"step": step, "task": task, "new": new, "reason": reason} for step, new, reason in turns]
        times = {"median_ms": 1, "p99_ms": 2 + task, "slowest_ms": 90 + task, "late": 10, "mean_ms": 1 + task}
        played = {"game": game, "steps": 10_000, "points": sum(scores) + 5, "scores": scores, "task": task}
        return played | {"changes": changes, "restarted": restarted, "times": times}

    log = StreamLog(
        sizes={"model_mb": 3, "buffer_kb": 4},
        visits=[
            visit("A", 0, (28, True, "screen"), restarted=True),
            visit("B", 1, (50, False, "screen"), (250, True, "second look"), (900, False, "screen"), scores=[99]),
            visit("B", 1, (7, False, "pays less"), scores=[20, 40]),
            visit("A", 0, (51, False, "screen"), scores=[10]),
            visit("C", 0),
        ],
    )
    reference = Reference(min_reward=0, min_deviation=1, min_episodes=9, idle_reward=0, max_reward=100, max_source="")
    last = last_cycle(log, dict.fromkeys("ABC", reference))
    assert [(each.game, each.score, each.points_per_1000_steps) for each in last] == [
        ("A", 10, 1.5),
        ("B", 30, 6.5),
        ("C", None, 0.5),
    ]
    assert stream_metrics(log, last, {}, 1000).model_dump() == pytest.approx(
        {"last_cycle_score": 0.2, "normalised_games": 2, "changes": 3, "noticed_promptly": 1, "never_noticed": 1}
        | {"median_steps_to_notice": 50.5, "false_changes": 2, "false_changes_per_100k_steps": 4, "second_looks": 1}
        | {"visits_under_another_games_task": 1, "worst_p99_ms": 3, "slowest_ms": 91, "late_share": 0.001}
        | {"MS": 3, "BS": 4, "MI": 1.4, "revisit_gain": None}
    )


def test_a_sweep_of_streams_goes_on_until_they_are_ranked(dell, monkeypatch):
    def invented_runs(runner, runs, jobs):
        for folder, flags in runs.items():
            assert (flags.stream, flags.visit_steps, flags.delay) == (True, 900, 6)
            score = float(flags.settings["learner.lr"]) * 100 + flags.seed
            invent_stream(folder / "report.json", folder.name.partition("-seed")[0], flags.seed, {"A": score})
            yield folder, None

    monkeypatch.setattr(sweep, "in_processes", invented_runs)
    flags = {"stream": True, "visit_steps": 900, "delay": 6, "specs": ["quick"], "grid": {"learner.lr": [0.1, 0.5]}}
    assert len(dellcli.sweep(**flags, until_decided=True, max_seeds=9)["runs"]) == 12
    (group,) = dell.json("report", "runs/sweep")["groups"]
    assert group["headline"] == "last_cycle_score"
    assert {row["label"]: row["ahead_of"] for row in group["rows"]} == {
        "stream-sprite-quick-learner.lr=0.5": ["stream-sprite-quick-learner.lr=0.1"],
        "stream-sprite-quick-learner.lr=0.1": [],
    }


def test_streams_rank_apart_from_sessions_and_from_streams_under_other_rules(dell):
    invent("runs/sessions.json", "a", 0, {"A": 99})
    invent_stream("runs/late.json", "a", 0, {"A": 50}, delay=6)
    invent_stream("runs/a.json", "a", 0, {"A": 10})
    invent_stream("runs/b.json", "b", 0, {"A": 30})
    board = dell.json("report", "runs", "--against", "b", "--out", "board.tex", "--out", "board.csv")
    assert [[row["label"] for row in group["rows"]] for group in board["groups"]] == [["a"], ["b", "a"], ["a"]]
    assert board["comparisons"][0]["difference"]["value"] == pytest.approx(-0.2)
    results = dellcli.load_results("runs")
    assert results.runs["last_cycle_score"].tolist()[1:] == [0.3, 0.1, 0.5]
    assert results.scores["final_score"].tolist() == [99, 30, 10, 50]
    assert results.visits[["group", "score", "first_turn"]].to_numpy().tolist() == [
        [2, 30, 28],
        [2, 10, 28],
        [3, 50, 28],
    ]
    assert len(results.lessons) == 1 and results.arrays(group=2)["b"].tolist() == [[0.3]]


def test_a_game_without_a_score_is_named_and_keeps_its_column(dell):
    invent_stream("runs/a.json", "a", 0, {"A": None, "B": 10})
    invent_stream("runs/b.json", "b", 0, {"A": 20, "B": None})
    invent_stream("runs/c.json", "c", 0, {"A": None, "B": None})
    assert "A has no score in 2 runs" in dell("report", "runs", "--against", "a", "--out", "board.html")
    arrays = dellcli.load_results("runs").arrays()
    assert list(arrays) == ["b", "a", "c"]
    np.testing.assert_equal([arrays["a"], arrays["b"]], [[[np.nan, 0.1]], [[0.2, np.nan]]])


def test_the_releases_streams_are_verified_and_ranked_with_what_they_lack_left_null(dell):
    assert len(dell.json("report", RELEASED, "--verify")["verified"]) == 1
    ((row,),) = (group["rows"] for group in dell.json("report", RELEASED, "--out", "board.html")["groups"])
    stated = json.loads(RELEASED.read_text())["metrics"]
    assert row["metrics"]["last_cycle_score"]["mean"]["value"] == stated["last_cycle_score"]
    assert [row["metrics"][key] for key in ("MS", "BS", "MI")] == [None] * 3


def test_a_released_stream_of_a_game_without_a_shipped_reference_opens(dell):
    Path("variant.json").write_text(RELEASED.read_text().replace('"Breakout"', '"Breakout-m4"'))
    (group,) = dell.json("report", "variant.json", "--out", "board.html")["groups"]
    assert group["conditions"]["references"]["Breakout-m4"] is None


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (lambda report: report["metrics"].update(last_cycle_score=0.9), "last_cycle_score is 0.9"),
        (lambda report: report["metrics"].update(MS=0.1), "MS is 0.1"),
        (lambda report: report["visits"][-1].update(scores=[1e5]), "SpaceInvaders's score"),
        (lambda report: report["visits"][1].update(changes=[]), "noticed_promptly"),
        (lambda report: report["last_cycle"][0].update(normalised=1.0), "normalised is 1.0"),
        (lambda report: report["visits"].pop(), "do not follow the schedule"),
        (lambda report: report["config"].update(visit_steps=5), "not every visit has 5 steps"),
        (lambda report: report.update(protocol_version=99), "needs a later DeLL"),
    ],
)
def test_a_stream_that_contradicts_its_log_is_rejected(dell, tamper, message):
    report = json.loads(RELEASED.read_text())
    tamper(report)
    Path("bad.json").write_text(json.dumps(report))
    assert message in dell.refuses("report", "--verify", ".")


def test_the_picture_of_a_stream_shows_how_long_another_games_task_played():
    report = read_report(invent_stream(Path("run.json"), "a", 0, {"A": 1, "B": 1}))
    bars = [(bar.get_x(), bar.get_width(), bar.get_facecolor()) for bar in figures.tasks(report).axes[0].patches]
    assert [bar[:2] for bar in bars] == [(0, 28), (28, 972), (1000, 28), (1028, 972)]
    assert bars[0][2] == bars[2][2] != bars[1][2] == bars[3][2]
