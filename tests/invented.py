"""Reports with invented scores, whose metrics follow from their logs."""

from pathlib import Path
from statistics import fmean

from dellcli.benchmark.metrics import compute_metrics, game_results
from dellcli.benchmark.records import PROTOCOL_VERSION, Config, Log, Report
from dellcli.benchmark.references import Reference

SIZES = {"model_mb": 1, "buffer_kb": 0}
IDENTITY = {"task": 0, "known": True, "confidence": 1}


def invent(path, method, seed, scores, *, maximum=100, protocol=PROTOCOL_VERSION, lesson=None, start=None, **config):
    """Each game in `scores` is learned once, and gets that score or those episodes. Random play scores 0.

    `lesson` gives further fields of a session from its number. With `start`, a matrix's first row, there is a matrix.
    """
    scores = {game: each if isinstance(each, list) else [each] for game, each in scores.items()}
    reference = Reference(
        min_reward=0, min_deviation=1, min_episodes=30, idle_reward=0, max_reward=maximum, max_source="invented"
    )
    sessions = [
        {"game": game, "mode": "learn", "reason": "first visit", "identity": IDENTITY, "task": n, "outcome": "new"}
        | {"probe_scores": [], "scores": played, "score_after_learning": fmean(played), "sizes": SIZES}
        | {"learn_steps": 1000, "learn_seconds": 3, "seconds": 4, "inference_ms": 1}
        | (lesson(n) if lesson else {})
        for n, (game, played) in enumerate(scores.items())
    ]
    rows = [{"session": n, "scores": scores} for n in range(len(scores))]
    log = Log(
        identifies=False,
        initial_sizes=SIZES,
        sessions=sessions,
        closing=[{"game": game, "identity": IDENTITY, "scores": played} for game, played in scores.items()],
        matrix=[] if start is None else [{"session": None, "scores": {game: [start] for game in scores}}, *rows],
    )
    games = [{"name": game, "type": "", "description": ""} for game in scores]
    config = Config.model_validate(
        {"method": method, "agent": {"kind": "agent", "name": method, "options": {}}, "weights": {}, "seed": seed}
        | {"alpha": len(scores), "beta": len(scores), "schedule": {"games": games, "sessions": list(scores)}}
        | {"learn_steps": 1000, "episodes": len(sessions[0]["scores"]), "switch": "first", "hints": False}
        | {"matrix": start is not None, "references": dict.fromkeys(scores, reference)}
        | config
    )
    results = game_results(log, config.schedule, config.references)
    metrics = compute_metrics(log, results, "first", protocol)
    report = Report(
        **dict(log), protocol_version=protocol, metrics=metrics, games=results, overlap=[], config=config, provenance={}
    )
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(report.model_dump_json(), encoding="utf-8")
    return path


def sweep_of(method, scores, **more):
    """A run for each of `scores`, which it gets in three games."""
    for seed, score in enumerate(scores):
        invent(f"runs/{method}-{seed}/report.json", method, seed, dict.fromkeys("ABC", score), **more)
