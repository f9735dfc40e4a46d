"""`dell bench --stream`."""

import json
from pathlib import Path

import pytest

from dellcli.benchmark.references import Reference
from dellcli.benchmark.stream import run
from dellcli.benchmark.stream.records import StreamLog, compute_metrics, last_cycle

SHORT = ["--stream", "--learn-steps", 500, "--visit-steps", 300, "--delay", 6, "--threads", 1, "--out", "run"]


def test_a_stream_is_resumed_and_notices_its_changes(dell, monkeypatch):
    Path("spec.yaml").write_text("games: [SpaceInvaders, Qbert]\ncycles: 2\n")
    visit, played = run._visit, []

    def failing(stream, agent, index, *others):
        played.append(index)
        if played == [0, 1]:
            raise KeyboardInterrupt
        return visit(stream, agent, index, *others)

    monkeypatch.setattr(run, "_visit", failing)
    assert dell.run("bench", "--spec", "spec.yaml", *SHORT).exit_code
    report = dell.json("bench", "--spec", "spec.yaml", *SHORT)
    assert played == [0, 1, 1, 2, 3] and report == json.loads(Path("run/report.json").read_text())
    assert (report["format"], report["format_version"], report["config"]["delay"]) == ("dell-stream-report", 1, 6)
    assert [(each["task"], each["restarted"]) for each in report["visits"]] == [
        (0, True),
        (1, True),
        (0, False),
        (1, False),
    ]
    assert [report["metrics"][name] for name in ("changes", "noticed_promptly", "false_changes")] == [2, 2, 0]
    assert "2 of 2" in dell("bench", "--spec", "spec.yaml", *SHORT) and len(played) == 5
    assert [task["game"] for task in dell.json("agent", "info", "run")["tasks"]] == ["SpaceInvaders", "Qbert"]
    assert "seed is 0 there and 2 here" in dell.refuses("bench", "--spec", "spec.yaml", *SHORT, "--seed", 2)


def test_the_physical_spec_is_planned_and_what_cannot_run_is_refused(dell):
    plan = dell.json("bench", "--stream", "--spec", "physical", "--method", "ewc", "--dry-run")
    assert (plan["config"]["alpha"], plan["config"]["beta"]) == (8, 24) and plan["estimated_minutes"] > 1
    assert "Add --stream" in dell.refuses("bench", "--delay", 6)
    assert "--matrix has no use" in dell.refuses("bench", "--stream", "--matrix")
    assert "step by step" in dell.refuses("bench", "--stream", "--method", "cec", "--dry-run")
    assert not Path("runs").exists()


def test_the_metrics_follow_from_the_log():
    def visit(game, task, *turns, scores=(), restarted=False):
        changes = [{"step": step, "task": task, "new": new, "reason": reason} for step, new, reason in turns]
        times = {"median_ms": 1, "p99_ms": 2 + task, "slowest_ms": 90 + task, "late": 10}
        played = {"game": game, "steps": 10_000, "points": sum(scores) + 5, "scores": scores, "task": task}
        return played | {"changes": changes, "restarted": restarted, "times": times}

    log = StreamLog(
        visits=[
            visit("A", 0, (28, True, "screen"), restarted=True),
            visit("B", 1, (50, False, "screen"), (250, True, "second look"), (900, False, "screen"), scores=[99]),
            visit("B", 1, (7, False, "pays less"), scores=[20, 40]),
            visit("A", 0, (51, False, "screen"), scores=[10]),
            visit("C", 0),
        ]
    )
    reference = Reference(min_reward=0, min_deviation=1, min_episodes=9, idle_reward=0, max_reward=100, max_source="")
    last = last_cycle(log, dict.fromkeys("ABC", reference))
    assert [(each.game, each.score, each.points_per_1000_steps) for each in last] == [
        ("A", 10, 1.5),
        ("B", 30, 6.5),
        ("C", None, 0.5),
    ]
    assert compute_metrics(log, last).model_dump() == pytest.approx(
        {"last_cycle_score": 0.2, "normalised_games": 2, "changes": 3, "noticed_promptly": 1, "never_noticed": 1}
        | {"median_steps_to_notice": 50.5, "false_changes": 2, "false_changes_per_100k_steps": 4, "second_looks": 1}
        | {"visits_under_another_games_task": 1, "worst_p99_ms": 3, "slowest_ms": 91, "late_share": 0.001}
    )
