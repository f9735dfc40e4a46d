"""Checkpoints, the metrics that come from them, and ranking by any metric."""

import csv
import json
from pathlib import Path

import pytest
from conftest import BUDGET, training
from hypothesis import given
from hypothesis import strategies as st
from invented import invent, invent_stream, sweep_of

import dellcli
from dellcli.benchmark.references import Reference
from dellcli.benchmark.statistics import pareto_front
from dellcli.benchmark.stream_metrics import stream_revisit_gain
from dellcli.benchmark.stream_records import StreamLog
from dellcli.envs.play import watch_opening
from dellcli.experiments import sweep
from dellcli.training.lesson import Teacher
from dellcli.training.new_agent import new_agent


def points(*scores):
    return [{"steps": 1000 * n // len(scores), "scores": [score]} for n, score in enumerate(scores, 1)]


def invent_transfer(method, seed, ours, theirs, **more):
    """Of two games, with a range from 0 to 100. The second has these curves."""
    second = {
        "checkpoints": points(*ours),
        "baseline": {"curve": [], "scores": theirs[-1:], "checkpoints": points(*theirs)},
    }
    path = more.pop("path", f"runs/{method}-{seed}/report.json")
    invent(
        path,
        method,
        seed,
        {"A": 50, "B": ours[-1]},
        lesson=lambda n: second if n else {},
        checkpoints=len(ours),
        **more,
    )
    return json.loads(Path(path).read_text())["metrics"]


@pytest.mark.fast
@pytest.mark.parametrize(
    ("ours", "theirs", "forward", "steps"),
    [
        ((20, 40, 70, 70), (0, 20, 20, 40), 0.375, 500),  # (0.5 - 0.2) / (1 - 0.2)
        ((0, 0, 10, 30), (0, 20, 20, 40), -0.125, 1000),  # it never matches, and counts with its whole budget
        ((120, 120, 120, 120), (60, 60, 60, 60), 1.5, 250),
        ((150, 150, 150, 150), (95, 95, 95, 95), None, 250),  # next to nothing was left to gain
        ((0, 0, 0, 0), (150, 150, 150, 150), None, 1000),  # a plain division would make this loss a gain
        ((10, 10, 10, 10), (0, 0, 0, 1), 0.0977, None),  # random play would match that
    ],
)
def test_transfer_against_curves_worked_by_hand(ours, theirs, forward, steps):
    metrics = invent_transfer("a", 0, ours, theirs)
    assert (metrics["forward_transfer"], metrics["steps_to_match"]) == pytest.approx((forward, steps), abs=1e-4)


@pytest.mark.fast
def test_a_streams_revisit_gain_leaves_out_the_visits_of_the_first_lesson():
    visit = json.loads(Path(invent_stream("s.json", "a", 0, {"A": 0})).read_text())["visits"][0]
    log = StreamLog(visits=[visit | {"scores": scores} for scores in ([5], [30], [], [40], [70])])
    reference = Reference(min_reward=0, min_deviation=1, min_episodes=9, idle_reward=0, max_reward=100, max_source="")
    gains = [stream_revisit_gain(log, {"A": reference}, learn_steps) for learn_steps in (1000, 1001, 4000)]
    assert gains == pytest.approx([0.4, 0.3, None])


def test_a_report_ranks_by_the_chosen_metric_in_its_own_direction(dell):
    for seed in range(6):
        invent_transfer("quick", seed, (0, 60, 60, 60 + seed) if seed else (60,) * 4, (0, 20, 20, 50))
        invent_transfer("late", seed, (0, 0, 0, 90 + seed) if seed else (0, 0, 50, 90), (0, 20, 20, 50))

    def ranked(*flags):
        (group,) = dell.json("report", "runs", *flags)["groups"]
        return [(row["label"], row["ahead_of"]) for row in group["rows"]], group["gaps"][0]

    assert ranked()[0] == [("late", ["quick"]), ("quick", [])]
    for metric in ("forward_transfer", "steps_to_match"):
        rows, gap = ranked("--metric", metric)
        assert rows == [("quick", ["late"]), ("late", [])] and gap["probability_of_improvement"] == 1
    assert "where lower is better" in gap["sentence"] and gap["difference"]["value"] == pytest.approx(-500)
    dellcli.compare("runs", metric="steps_to_match", out="table.tex", figures="figures")
    assert "ranked by the steps to match, lowest first" in Path("table.tex").read_text()
    with Path("figures/costs.csv").open() as file:
        assert {(row["method"], row["on_front"]) for row in csv.DictReader(file)} == {("quick", "1"), ("late", "0")}
    assert len(dellcli.load_results("runs").checkpoints) == 2 * 6 * 8
    assert Path("figures/transfer.pdf").exists()


@pytest.mark.fast
def test_a_metric_that_cannot_rank_is_refused_before_any_run(dell):
    sweep_of("a", [1])
    assert "Did you mean forward_transfer" in (said := dell.refuses("report", "runs", "--metric", "forward-transfer"))
    assert "revisit_gain" in said
    assert "neither more nor less" in dell.refuses("report", "runs", "--metric", "LS")
    assert "--baseline" in dell.refuses("report", "runs", "--metric", "forward_transfer")
    two = ["sweep", "--method", "sprite,ewc", "--spec", "quick", "--dry-run", "--metric"]
    assert "--until-decided" in dell.refuses(*two, "forgetting")
    causes = {"forward_transfer": "--baseline", "revisit_gain": "--cycles", "MS": "seed", "late_share": "kind of run"}
    for metric, cause in causes.items():
        assert cause in dell.refuses(*two, metric, "--until-decided")


def test_a_sweep_decides_by_the_chosen_metric(monkeypatch):
    def invented_runs(runner, runs, jobs):
        for folder, flags in runs.items():
            start = flags.seed + (40 if flags.method == "ewc" else 0)
            invent_transfer(flags.method, flags.seed, (start, 50), (0, 50), path=folder / "report.json")
            yield folder, None

    monkeypatch.setattr(sweep, "in_processes", invented_runs)
    flags = {"methods": ["sprite", "ewc"], "specs": ["quick"], "baseline": True, "until_decided": True}
    found = dellcli.sweep(**flags, metric="forward_transfer")
    assert found["decided"] and len(found["runs"]) == 12 and found["verdicts"][0].startswith("“ewc")


@pytest.mark.fast
def test_figures_of_another_rule_or_another_number_of_checkpoints_rank_apart(dell):
    curve = [{"steps": 1000, "episodes": 1, "score": 30}]
    old = {"curve": curve, "baseline": {"curve": [curve[0] | {"score": 10}], "scores": [10]}}
    invent("runs/old/report.json", "old", 0, {"A": 50, "B": 30}, protocol=3, lesson=lambda n: old if n else {})
    invent("runs/plain/report.json", "plain", 0, {"A": 50, "B": 30}, protocol=3)
    invent_transfer("four", 0, (30,) * 4, (10,) * 4)
    invent_transfer("two", 0, (30,) * 2, (10,) * 2)
    groups = dell.json("report", "runs")["groups"]
    assert sorted([row["label"] for row in group["rows"]] for group in groups) == [["four", "plain"], ["old"], ["two"]]
    assert groups[-1]["rows"][0]["metrics"]["forward_transfer"]["mean"]["value"] == pytest.approx(0.2)


@pytest.mark.fast
def test_a_report_that_drops_a_poor_checkpoint_is_rejected(dell):
    invent_transfer("a", 0, (0, 50, 50), (0, 0, 50), path="a.json")
    report = json.loads(Path("a.json").read_text())
    del report["sessions"][1]["checkpoints"][0]
    Path("a.json").write_text(json.dumps(report))
    assert "3 even checkpoints" in dell.refuses("report", "a.json")


@pytest.mark.fast
@given(st.dictionaries(st.sampled_from("abcdef"), st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_the_front_rises_with_cost_and_beats_all_the_rest(methods):
    front = [methods[name] for name in pareto_front(methods)]
    costs, scores = zip(*dict.fromkeys(front), strict=True)
    assert list(costs) == sorted(set(costs)) and list(scores) == sorted(set(scores))
    assert all(any(cost <= point[0] and score >= point[1] for cost, score in front) for point in methods.values())


def lesson_of(method, checkpoints):
    settings = {"learner.envs": 2}
    config = training(method=method, learn_steps=768, episodes=1, episode_steps=200, settings=settings)
    saved = new_agent(config, 0)
    lesson = Teacher(config, "Alien", checkpoints=checkpoints).give_lesson(saved, watch_opening("Alien", 0), None, 0, 1)
    return lesson, saved.policy_hash(0)


@pytest.mark.parametrize("method", ["sprite", "lora", "ego"])
def test_checkpoints_change_nothing_that_is_learned(method):
    (plain, policy), (watched, same_policy) = lesson_of(method, 0), lesson_of(method, 3)
    assert (policy, plain.scores, plain.curve) == (same_policy, watched.scores, watched.curve)
    assert [each.steps for each in watched.checkpoints] == [256, 512, 768]
    assert watched.checkpoints[-1].scores == watched.scores and watched.learn_steps <= 768


COUNTER = """
import torch
from dellcli.interfaces import Learner
import numpy as np

class Counter(Learner):
    num_envs = 1

    def learn(self, request):
        policy = {"action": torch.tensor(0)}
        if self.exposes:
            request.expose(lambda: policy, self.actor)
        request.env.reset()
        for step in range(request.budget):
            policy["action"].fill_(0 if step < request.budget // 2 else 1)
            request.env.step(np.zeros(1, int))
        return policy

    def actor(self, policy, seed):
        return lambda frames, reset: np.full(len(frames), int(policy["action"]))

    def blank(self, seed):
        return {"action": torch.tensor(0)}

    exposes = True

class Shy(Counter):
    exposes = False
"""


def test_a_checkpoint_is_the_policy_of_its_moment_and_a_learner_that_hides_it_is_told(dell):
    """It waits for the first half of its lesson, and then fires."""
    Path("counter.py").write_text(COUNTER)
    Path("counter.toml").write_text('learners.counter = "counter:Counter"\nlearners.shy = "counter:Shy"')
    Path("one.yaml").write_text("games: [SpaceInvaders]\ncycles: 1\ncheckpoints: 4")
    flags = ["bench", "--registry", "counter.toml", "--spec", "one.yaml", *BUDGET, "--method", "e2e", "--learner"]
    found = [each["scores"][0] for each in dell.json(*flags, "counter")["sessions"][0]["checkpoints"]]
    assert found[0] == found[1] == 0 < found[2] == found[3]
    assert "never called `request.expose`" in dell.run(*flags, "shy").stderr
