import pytest

from dellcli.benchmark.metrics import compute_metrics, game_results, identification_errors, revisits
from dellcli.benchmark.records import CurvePoint, Log
from dellcli.benchmark.references import Reference
from dellcli.benchmark.schedule import Schedule
from dellcli.benchmark.transfer import curve_area

pytestmark = pytest.mark.fast


def session(game, scores, seen_as, learned=None, mb=0, kb=0):
    return {
        "game": game,
        "mode": "evaluate" if learned is None else "learn",
        "reason": "revisit",
        "identity": {"task": seen_as, "known": seen_as is not None, "confidence": 1},
        "task": seen_as if learned is None else learned,
        "outcome": None if learned is None else "new",
        "probe_scores": [1e6],
        "scores": scores,
        "learn_steps": 0 if learned is None else 100,
        "seconds": 1,
        "inference_ms": 2,
        "sizes": {"model_mb": mb, "buffer_kb": kb},
    }


def test_every_metric_against_a_log_worked_by_hand():
    identity = {"task": 0, "known": True, "confidence": 1}
    log = Log(
        identifies=True,
        initial_sizes={"model_mb": 10, "buffer_kb": 0},
        sessions=[
            session("A", [90], None, learned=0, mb=11, kb=1),
            session("B", [60], 0, learned=1, mb=13.2, kb=2),
            session("C", [5], None, learned=2, mb=13.2, kb=3),
            session("A", [20, 40], 0),
            session("A", [50], 1, mb=13.2, kb=3),
        ],
        closing=[
            {"game": game, "identity": identity, "scores": [score]}
            for game, score in zip("ABC", (70, -40, 9), strict=True)
        ],
    )
    schedule = Schedule(games=[{"name": name, "type": "", "description": ""} for name in "ABC"], sessions=list("ABCAA"))
    usual = Reference(min_reward=10, min_deviation=1, min_episodes=30, idle_reward=0, max_reward=110, max_source="")
    references = {"A": usual, "B": usual, "C": usual.model_copy(update={"min_deviation": 60})}
    metrics = compute_metrics(log, game_results(log, schedule, references), "auto").model_dump()
    assert metrics.pop("MAR") == [40, -40, 9]
    assert metrics == pytest.approx(
        {"MS": 13.2, "MI": 2, "LS": 3, "MG": 10, "BS": 3, "BG": 75, "TNMR": -0.1, "final_TNMR": 0.05}
        | {"final_TNMR_median": 0.05, "forgetting": 0.6, "identification_accuracy": 0.5, "forward_transfer": None}
        | {"learn_steps": 300, "learn_seconds": 0}
        | {"missed_new": 0.5, "false_unknown": 0, "MG_kb": 3200 / 3, "BG_kb": 1, "probe_steps": 0, "peak_mb": None}
        | dict.fromkeys(("backward_transfer", "isolated_forgetting", "zero_shot_transfer"))
        | {"final_TNMR_trimmed": 0.05, "plasticity_ratio": None, "atari_5_median": None}
        | {"steps_to_match": None, "revisit_gain": None}
    )


def test_a_curve_keeps_its_height_where_no_episode_ended():
    curve = [CurvePoint(steps=steps, episodes=1, score=score) for steps, score in ((10, None), (20, 6), (40, None))]
    assert curve_area(curve, start=2) == 5


def test_the_forward_transfer_of_earlier_protocols_against_curves_worked_by_hand():
    """B's curves average 40 and 20 points, and its range is 100. A, learned first, has no baseline."""

    def curve(*scores):
        return [{"steps": 50 * n, "episodes": 1, "score": score} for n, score in enumerate(scores, 1)]

    second = {"curve": curve(30, 50), "baseline": {"curve": curve(10, 30), "scores": [0]}}
    log = Log(
        identifies=True,
        initial_sizes={"model_mb": 1, "buffer_kb": 0},
        sessions=[session("A", [1], None, learned=0), session("B", [1], None, learned=1) | second],
        closing=[{"game": game, "identity": session(game, [], 0)["identity"], "scores": [1]} for game in "AB"],
    )
    schedule = Schedule(games=[{"name": name, "type": "", "description": ""} for name in "AB"], sessions=list("AB"))
    usual = Reference(min_reward=10, min_deviation=1, min_episodes=30, idle_reward=0, max_reward=110, max_source="")
    games = game_results(log, schedule, {"A": usual, "B": usual})
    assert compute_metrics(log, games, "first", 4).forward_transfer == pytest.approx(0.2)
    for point in log.sessions[1].curve + log.sessions[1].baseline.curve:
        point.score = None
    assert [compute_metrics(log, games, "first", protocol).forward_transfer for protocol in (1, 2)] == [0, None]


def test_under_the_papers_rule_the_probe_decides_what_is_known():
    """The mapper doubts all along. B passes the probe with A's policy, and A is then learned a second time."""
    doubt = {"identity": {"task": 0, "known": False, "confidence": 0}}
    later = [session("B", [1], 0) | doubt, session("A", [1], 0) | doubt, session("A", [1], 0, learned=1) | doubt]
    sizes = {"model_mb": 1, "buffer_kb": 0}
    log = Log(identifies=True, initial_sizes=sizes, sessions=[session("A", [1], None, learned=0), *later])
    assert [identification_errors(log, switch) for switch in ("score", "auto")] == [(1, 0.5), (0, 1)]
    assert [list(revisits(log, "score", protocol)) for protocol in (1, 2)] == [[("A", None)] * 2, [("A", "A")] * 2]
