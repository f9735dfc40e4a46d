"""Reports with invented scores, whose metrics follow from their logs."""

from pathlib import Path
from statistics import fmean

from dellcli.benchmark import stream_records
from dellcli.benchmark.metrics import compute_metrics, game_results
from dellcli.benchmark.records import PROTOCOL_VERSION, Config, Log, Report
from dellcli.benchmark.references import Reference, shipped_references, with_human_maxima
from dellcli.benchmark.stream_metrics import last_cycle, stream_metrics

SIZES = {"model_mb": 1, "buffer_kb": 0}
IDENTITY = {"task": 0, "known": True, "confidence": 1}


def invent(
    path,
    method,
    seed,
    scores,
    *,
    maximum=100,
    protocol=PROTOCOL_VERSION,
    lesson=None,
    start=None,
    untaught=None,
    **config,
):
    """Each game in `scores` is learned once, and gets that score or those episodes. Random play scores 0.

    `lesson` gives further fields of a session from its number. With `start`, a matrix's first row, there is a matrix.
    It gives each game its score from the first lesson on, or else `untaught` until the game's own.
    """
    scores = {game: each if isinstance(each, list) else [each] for game, each in scores.items()}
    sessions = [
        {"game": game, "mode": "learn", "reason": "first visit", "identity": IDENTITY, "task": n, "outcome": "new"}
        | {"probe_scores": [], "scores": played, "score_after_learning": fmean(played), "sizes": SIZES}
        | {"learn_steps": 1000, "learn_seconds": 3, "seconds": 4, "inference_ms": 1}
        | (lesson(n) if lesson else {})
        for n, (game, played) in enumerate(scores.items())
    ]
    early = {} if untaught is None else {game: [untaught] for game in scores}
    rows = [{"session": n, "scores": scores | dict(list(early.items())[n + 1 :])} for n in range(len(scores))]
    log = Log(
        identifies=False,
        initial_sizes=SIZES,
        sessions=sessions,
        closing=[{"game": game, "identity": IDENTITY, "scores": played} for game, played in scores.items()],
        matrix=[] if start is None else [{"session": None, "scores": {game: [start] for game in scores}}, *rows],
    )
    config = Config.model_validate(
        _config(method, seed, list(scores), maximum)
        | {"episodes": len(sessions[0]["scores"]), "switch": "first", "hints": False, "matrix": start is not None}
        | config
    )
    results = game_results(log, config.schedule, config.references or with_human_maxima(shipped_references()))
    metrics = compute_metrics(log, results, "first", protocol)
    report = Report(
        **dict(log), protocol_version=protocol, metrics=metrics, games=results, overlap=[], config=config, provenance={}
    )
    return _write(path, report)


def invent_stream(path, method, seed, scores, **config):
    """Each game in `scores` is visited once, and has one episode with that score, or none."""
    visits = [
        {"game": game, "steps": 1000, "points": 5 + (score or 0), "scores": [] if score is None else [score]}
        | {"task": n, "restarted": n == 0, "changes": [{"step": 28, "task": n, "new": True, "reason": "screen"}]}
        | {"times": {"median_ms": 1, "p99_ms": 3, "slowest_ms": 9, "late": 0, "mean_ms": 2}}
        for n, (game, score) in enumerate(scores.items())
    ]
    log = stream_records.StreamLog(visits=visits, sizes=SIZES)
    config = _config(method, seed, list(scores), 100) | {"visit_steps": 1000, "delay": 0} | config
    last = last_cycle(log, config["references"])
    found = {
        "metrics": stream_metrics(log, last, config["references"], config["learn_steps"]),
        "last_cycle": last,
        "references": config["references"],
    }
    envelope = {"protocol_version": stream_records.PROTOCOL_VERSION, "overlap": [], "config": config, "provenance": {}}
    return _write(path, stream_records.StreamReport(**dict(log), **found, **envelope))


def _config(method, seed, names, maximum):
    reference = Reference(
        min_reward=0, min_deviation=1, min_episodes=30, idle_reward=0, max_reward=maximum, max_source="invented"
    )
    games = [{"name": game, "type": "", "description": ""} for game in names]
    return (
        {"method": method, "agent": {"kind": "agent", "name": method, "options": {}}, "weights": {}, "seed": seed}
        | {"alpha": len(names), "beta": len(names), "schedule": {"games": games, "sessions": names}}
        | {"learn_steps": 1000, "references": dict.fromkeys(names, reference)}
    )


def _write(path, report):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(report.model_dump_json(), encoding="utf-8")
    return path


def sweep_of(method, scores, **more):
    """A run for each of `scores`, which it gets in three games."""
    for seed, score in enumerate(scores):
        invent(f"runs/{method}-{seed}/report.json", method, seed, dict.fromkeys("ABC", score), **more)
