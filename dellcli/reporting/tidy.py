"""Results as tidy records: one observation to a record, and one variable to a key."""

import json
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean
from typing import Any, cast

from dellcli.benchmark.records import GameResult, Report, Session
from dellcli.benchmark.reports import AnyReport
from dellcli.benchmark.stream_metrics import visit_score
from dellcli.benchmark.stream_records import StreamReport
from dellcli.benchmark.tracking import leaves
from dellcli.benchmark.transfer import baseline_of, forward_transfer, lesson_ratio, steps_to_match
from dellcli.reporting.finding import shown
from dellcli.reporting.leaderboard import Group, Leaderboard
from dellcli.reporting.measures import game_scores, measured
from dellcli.storage.files import Json

Observe = Callable[[AnyReport], Iterable[Json]]
"""The records of one run. A kind of run that has no such thing gives none."""

PLACE = ("group", "method", "seed", "session", "game", "steps")  # of an entry of the diagnostics


def runs(board: Leaderboard) -> list[Json]:
    """Each run with its metrics and settings. An unfinished one has only its name."""
    finished = [
        {"group": number, "method": row.label, "seed": run.config.seed, "status": "finished", "path": shown(path)}
        | measured(run)
        | {"base_method" if key == "method" else key: _plain(value) for key, value in row.setup.items()}
        for number, group in enumerate(board.groups, 1)
        for row in group.rows
        for run, path in zip(row.runs, row.paths, strict=True)
    ]
    return finished + [
        {"method": run.method, "seed": run.seed, "status": "unfinished", "path": run.folder, "error": run.error}
        for run in board.unfinished
    ]


def of_group(group: Group, observe: Observe) -> list[Json]:
    return [
        {"method": row.label, "seed": run.config.seed} | record
        for row in group.rows
        for run in row.runs
        for record in observe(run)
    ]


def of_board(board: Leaderboard, observe: Observe) -> list[Json]:
    numbered = enumerate(board.groups, 1)
    return [{"group": number} | record for number, group in numbered for record in of_group(group, observe)]


def scores(run: AnyReport) -> Iterator[Json]:
    for place, game in enumerate(game_scores(run)):
        yield {
            "game": game.name,
            "final_score": game.final_score,
            "final_normalised": game.final_normalised,
            "human_normalised": game.human_normalised,
            "MAR": run.metrics.MAR[place] if isinstance(run, Report) else None,
        }


def visits(run: AnyReport) -> Iterator[Json]:
    if not isinstance(run, StreamReport):
        return
    references = run.known_references()
    for number, visit in enumerate(run.visits, 1):
        score = visit_score(visit)
        reference = references.get(visit.game)
        yield {
            "visit": number,
            "game": visit.game,
            "task": visit.task,
            "points": visit.points,
            "episodes": len(visit.scores),
            "score": score,
            "normalised": reference.normalise(score) if reference and score is not None else None,
            "turns": len(visit.changes),
            "first_turn": visit.changes[0].step if visit.changes else None,
        }


def _lessons(run: AnyReport) -> Iterator[tuple[Json, Session, GameResult]]:
    """Each lesson of a run of sessions, with its place and its game. Sessions are counted from 1."""
    if not isinstance(run, Report):
        return
    games = {game.name: game for game in run.games}
    for number, session in enumerate(run.sessions, 1):
        if session.mode == "learn":
            yield {"session": number, "game": session.game}, session, games[session.game]


def lessons(run: AnyReport) -> Iterator[Json]:
    """A game's later lessons are held against the lesson from nothing too, though no metric counts them."""
    for place, lesson, game in _lessons(run):
        baseline = baseline_of(cast(Report, run), lesson.game)
        yield place | {
            "score": fmean(lesson.scores),
            "score_from_nothing": fmean(lesson.baseline.scores) if lesson.baseline else None,
            "plasticity_ratio": lesson_ratio(lesson, game),
            "forward_transfer": forward_transfer(lesson, baseline, game),
            "steps_to_match": steps_to_match(lesson, baseline, game),
        }


def checkpoints(run: AnyReport) -> Iterator[Json]:
    for place, lesson, game in _lessons(run):
        for from_nothing, learned in ((False, lesson), (True, lesson.baseline)):
            for point in learned.checkpoints if learned else ():
                score = fmean(point.scores)
                found = {"steps": point.steps, "score": score, "normalised": game.normalise(score)}
                yield place | {"from_nothing": from_nothing} | found


def curves(run: AnyReport) -> Iterator[Json]:
    """The points at which an episode had ended since the last."""
    for place, lesson, game in _lessons(run):
        for from_nothing, curve in ((False, lesson.curve), (True, lesson.baseline.curve if lesson.baseline else [])):
            for point in curve:
                if point.score is not None:
                    normalised = game.normalise(point.score)
                    yield place | {"from_nothing": from_nothing, **point.model_dump(), "normalised": normalised}


def matrix(run: AnyReport) -> Iterator[Json]:
    if not isinstance(run, Report):
        return
    for row in run.matrix:
        done = 0 if row.session is None else row.session + 1
        learned = run.sessions[done - 1].game if done else None
        for game in run.games:
            score = fmean(row.scores[game.name])
            place = {"sessions_done": done, "learned": learned, "game": game.name}
            yield place | {"score": score, "normalised": game.normalise(score)}


def diagnostics(run: AnyReport) -> Iterator[Json]:
    """Whatever each lesson logged. A nested key is named by its path, and one that a place has gets "logged/"."""
    for place, lesson, _ in _lessons(run):
        for entry in lesson.diagnostics:
            logged = {path: value for key, each in entry.items() if key != "steps" for path, value in leaves(key, each)}
            named = {f"logged/{key}" if key in PLACE else key: _plain(value) for key, value in logged.items()}
            yield place | {"steps": _steps(entry, run.config.learn_steps)} | named


def _steps(entry: Json, budget: int) -> float | None:
    """Older reports do not state them, but DeLL's own learners logged the share of the budget that was spent."""
    if is_number(entry.get("steps")):
        return entry["steps"]
    return round(entry["share"] * budget) if is_number(entry.get("share")) and 0 <= entry["share"] <= 1 else None


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _plain(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict) else value
