"""`dell bench --stream`, and its summary."""

from dellcli.benchmark.stream.config import configure_stream
from dellcli.benchmark.stream.records import KIND, PROMPT, STEP_MS, StreamReport
from dellcli.benchmark.stream.run import run_stream
from dellcli.cli.output import show
from dellcli.config import StreamFlags
from dellcli.reporting.table import Table, counted, text
from dellcli.storage import files, workfolder


def bench_stream(flags: StreamFlags, dry_run: bool, as_json: bool) -> None:
    stream = configure_stream(flags)
    folder = stream.folder
    if dry_run:
        minutes = stream.estimated_minutes
        plan = files.document("plan", {"config": stream.config, "out": str(folder), "estimated_minutes": minutes})
        rows = [[number, game, stream.visit_steps] for number, game in enumerate(stream.run.schedule.sessions, 1)]
        table = Table("Stream", ["Visit", "Game", "Steps"], rows)
        return show(plan, as_json, [table], f"Roughly {minutes:.1f} minutes. Output: {folder}")
    report = run_stream(stream)
    closing = f"Report: {folder / workfolder.REPORT}\nAgent:  {folder / 'agent'}"
    show(files.document(KIND, report.model_dump(mode="json")), as_json, _tables(report), closing)


def _tables(report: StreamReport) -> list[Table]:
    visits = [
        {"Visit": number, "Game": visit.game, "Task": visit.task, "Points": visit.points}
        | {"Episodes": len(visit.scores), "First turn at step": visit.changes[0].step if visit.changes else None}
        | {"Turns": len(visit.changes), "Slowest step (ms)": visit.times.slowest_ms}
        for number, visit in enumerate(report.visits, 1)
    ]
    last = [
        {"Game": each.game, "Score": each.score, "Episodes": each.episodes, "Normalised": each.normalised}
        | {"Points per 1,000 steps": each.points_per_1000_steps}
        for each in report.last_cycle
    ]
    metrics = report.metrics
    games = counted(metrics.normalised_games, "game")
    summary = {
        "Median normalised score in the last cycle": f"{text(metrics.last_cycle_score)}, over {games}",
        f"Changes noticed within {PROMPT} steps": f"{metrics.noticed_promptly} of {metrics.changes}",
        "Changes never noticed": metrics.never_noticed,
        "Median steps to notice one": metrics.median_steps_to_notice,
        "False changes": f"{metrics.false_changes}, or {metrics.false_changes_per_100k_steps:.1f} in 100,000 steps",
        "Choices corrected by a second look": metrics.second_looks,
        "Visits that ended under another game's task": metrics.visits_under_another_games_task,
        "99th percentile of a step, in the worst visit (ms)": metrics.worst_p99_ms,
        "Slowest step (ms)": metrics.slowest_ms,
        f"Steps over {STEP_MS:.0f} ms": f"{metrics.late_share:.2%}",
    }
    return [
        Table.of("Visits", visits),
        Table.of("The last cycle", last),
        Table(f"The method {report.config['method']} in a stream", ["Measure", "Value"], list(summary.items())),
    ]
