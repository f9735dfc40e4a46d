"""The tables that stand for each kind of report."""

from collections.abc import Sequence

from dellcli.benchmark.meanings import MEASURES
from dellcli.benchmark.records import Report
from dellcli.benchmark.references import HUMAN, SEVERAL_TIMES
from dellcli.benchmark.reports import AnyReport
from dellcli.benchmark.statistics import FEWEST_FOR_INTERVAL
from dellcli.benchmark.stream_records import StreamReport
from dellcli.envs.games import atari_100k_games
from dellcli.experiments.records import GameRow, GamesReport, MapperReport
from dellcli.reporting.measures import game_scores, headline, measured
from dellcli.reporting.table import Table, counted, interval
from dellcli.storage.files import Json

OF_THE_BUFFER = ("BS", "BG", "BG_kb")


def reference_notes(runs: Sequence[AnyReport]) -> list[str]:
    """What a reader must know of the references that some runs share, and of the games that count."""
    notes = []
    normalised = 0
    games = [game for run in runs for game in game_scores(run)]
    for name, reference in {game.name: game.reference for game in games}.items():
        scores = [game.final_score for game in games if game.name == name and game.final_score is not None]
        if unscored := len(runs) - len(scores):
            notes.append(f"{name} has no score in {counted(unscored, 'run')}: no episode ended in the last visit.")
        if reference is None:
            continue
        if flaw := reference.flaw():
            notes.append(f"{name} is left out of the normalised scores: {flaw}.")
            continue
        normalised += 1
        if reference.max_source == HUMAN:
            notes.append(f"{name}'s maximum is a human's score, since PPO's is not clearly above random play.")
        if reference.is_borrowed():
            notes.append(f"{name} is normalised by its default mode's maximum, which may not suit it.")
        if scores and reference.is_dwarfed_by(max(scores)):
            notes.append(_too_low(name, reference.normalise(max(scores)) or 0))
    if headline(runs[0]) == "atari_5_median":
        notes.append("The Atari-5 median counts all five games, by their human-normalised scores.")
    elif 0 < normalised < 3:
        notes.append("With fewer than three normalised games, one can carry the score.")
    return notes


def _too_low(game: str, normalised: float) -> str:
    return f"{game}'s maximum is too low: it normalises a score to {normalised:.1f}, which inflates the means."


def run_tables(report: AnyReport) -> list[Table]:
    if isinstance(report, StreamReport):
        return [_visits_table(report), _last_cycle_table(report), _metrics_table(report)]
    return [_closing_table(report), _metrics_table(report)]


def _closing_table(report: Report) -> Table:
    notes = []
    if only_learned := [game.name for game in report.games if game.mar_from_closing]:
        notes.append(f"MAR is the closing score for {', '.join(only_learned)}: every session there learned.")
    if report.full_screen:
        notes.append("The agent played from whole screens, not 84x84 frames.")
    config = report.config
    title = f"{config.method} on DeLL({config.alpha}, {config.beta}), seed {config.seed}"
    return _scores_table(report, title, {"MAR": report.metrics.MAR}, notes)


def _last_cycle_table(report: StreamReport) -> Table:
    last = {visit.game: visit for visit in report.last_cycle}
    visits = [last[game] for game in report.config.schedule.names]
    columns: dict[str, Sequence[float]] = {
        "Episodes": [visit.episodes for visit in visits],
        "Points per 1,000 steps": [visit.points_per_1000_steps for visit in visits],
    }
    return _scores_table(report, f"{report.config.method} in the last cycle, seed {report.config.seed}", columns, [])


def _scores_table(report: AnyReport, title: str, own_columns: dict[str, Sequence[float]], notes: list[str]) -> Table:
    """Each game's final score, with the columns and the notes that only this kind of run has."""
    games = game_scores(report)
    columns: dict[str, Sequence[object]] = {
        "Game": [game.name for game in games],
        "Minimum": [game.minimum for game in games],
        "Maximum": [game.maximum for game in games],
        **own_columns,
        "Final": [game.final_score for game in games],
        "Normalised": [game.final_normalised for game in games],
    }
    if any(game.has_human_score for game in games):
        columns["Human-normalised"] = [game.human_normalised for game in games]
    notes = [*reference_notes([report]), *notes]
    if report.overlap:
        notes.append(f"Pretraining saw {', '.join(report.overlap)}.")
    return Table(title, list(columns), list(zip(*columns.values(), strict=True)), " ".join(notes))


def _visits_table(report: StreamReport) -> Table:
    header = ["Visit", "Game", "Task", "Points", "Episodes", "First turn at step", "Turns", "Slowest step (ms)"]
    rows = []
    for number, visit in enumerate(report.visits, 1):
        first_turn = visit.changes[0].step if visit.changes else None
        played = [number, visit.game, visit.task, visit.points, len(visit.scores)]
        rows.append([*played, first_turn, len(visit.changes), visit.times.slowest_ms])
    resumed = [str(number) for number, visit in enumerate(report.visits[1:], 2) if visit.restarted]
    note = f"The run was resumed before visit {', '.join(resumed)}, as after a power cut." if resumed else ""
    return Table("Visits", header, rows, note)


def _metrics_table(report: AnyReport) -> Table:
    """The metrics that apply to the run."""
    own = {*type(report.metrics).model_fields, headline(report)}
    values = {key: value for key, value in measured(report).items() if key in own}
    idle = [*(() if values["BS"] else OF_THE_BUFFER), *(() if values.get("probe_steps") else ("probe_steps",))]
    keys = [key for key in MEASURES if values.get(key) is not None and key not in idle]
    return Table("Metrics", ["Metric", "Value", "Meaning"], [[key, values[key], MEASURES[key].meaning] for key in keys])


def games_tables(report: GamesReport) -> list[Table]:
    """The paper's Table 2."""
    config, rows, summary = report.config, report.games, report.normalised
    columns = {"random_play": "Random play", "held_action": "Held action", "trained": config["method"]}
    columns |= {
        "trained_deviation": "SD over seeds",
        "trained_median": "Median episode",
        "published": "Paper, trained",
        "human_normalised": "Human-normalised",
    }

    def table(title: str, columns: dict[str, str], note: str) -> Table:
        body = [[row.name, *(flat(row)[key] for key in columns)] for row in rows]
        for statistic in ("mean", "median"):
            body.append([f"Normalised {statistic}", *(getattr(summary.get(key), statistic, None) for key in columns)])
        return Table(title, ["Game", *columns.values()], body, note)

    def flat(row: GameRow) -> Json:
        return (
            dict(row)
            | row.accuracy
            | {f"paper.{key}": (row.paper or {}).get(key) for key in ("random_encoder", "net_mean")}
        )

    left_out = "".join(f" {row.name} is not in the normalised rows." for row in rows if row.excluded)
    for row in rows:
        if row.trained_normalised and row.trained_normalised >= SEVERAL_TIMES:
            left_out += f" {_too_low(row.name, row.trained_normalised)}"
    seeds = f"{'seeds' if len(config['seeds']) > 1 else 'seed'} {', '.join(map(str, config['seeds']))}"
    budget = f"{config['learn_steps']:,} steps, {counted(config['episodes'], 'episode')}, {seeds}"
    if "screen" in config:
        budget += f", {config['screen']} screens"
    if config.get("protocol"):
        return _atari_100k_tables(report, budget)
    tables = [
        table(
            f"Each game learned alone: {budget}",
            columns,
            f"The paper used other environment settings, so its scores compare only roughly.{left_out}",
        )
    ]
    if config["baselines"]:
        columns = {
            "paper_method": "Method paper",
            "random_encoder": "Method random",
            "paper.random_encoder": "Paper, random",
        }
        columns |= {
            "meta": "Meta accuracy",
            "cec": "CEC accuracy",
            "net_mean": "Net mean",
            "paper.net_mean": "Paper, net mean",
        }
        note = f"Accuracy: on single frames of trained play. Net mean: {config['method']}'s score x CEC's accuracy."
        tables.append(table(f"Baselines and mappers: seed {config['seeds'][0]}", columns, note))
    return tables


def _atari_100k_tables(report: GamesReport, budget: str) -> list[Table]:
    method, ours = report.config["method"], report.human
    assert ours is not None
    header = ["Game", "Random play", "Human", method, "SD over seeds", "Human-normalised"]
    games = [
        [f"{row.name} *" if row.name in report.overlap else row.name, row.random_play, row.max_reward]
        + [row.trained, row.trained_deviation, row.human_normalised]
        for row in report.games
    ]
    rows = [
        [name, each.games, each.mean, each.median, each.iqm]
        for name, each in [(method, ours), *report.published_100k.items()]
    ]
    notes = ["The other rows are from Agarwal et al. (NeurIPS 2021), with 100,000 steps and 100 episodes."]
    if {row.name for row in report.games} != set(atari_100k_games()):
        notes.append("These runs are not of the same 26 games, so they do not compare.")
    if any(run.full_screen for row in report.games for run in row.runs["trained"]):
        notes.append("They read 84x84 frames, where this agent read whole screens.")
    return [
        Table(f"Atari-100k: {budget}", header, games, "* Pretraining saw this game." if report.overlap else ""),
        Table("Human-normalised scores", ["Method", "Games", "Mean", "Median", "IQM"], rows, " ".join(notes)),
    ]


def mapper_tables(report: MapperReport) -> list[Table]:
    """The paper's Table 1, and what a deployed agent needs beyond it."""
    config, rows = report.config, report.rows
    name = " + ".join(config[kind]["name"] for kind in ("encoder", "mapper", "selector"))
    shots = list(rows[0].frames) if rows else []
    rates = ("accuracy", "missed_new", "false_unknown")
    return [
        Table(
            f"Single-frame accuracy of {name}, on {len(config['games'])} games",
            ["Ways", *(f"{count}-shot" for count in shots)],
            [[row.ways, *(interval(row.frames[count]) for count in shots)] for row in rows],
            f"Brackets hold 95% intervals over games. With fewer than {FEWEST_FOR_INTERVAL}, ± is their deviation.",
        ),
        Table(
            f"As deployed, with {counted(config['agent']['options'].get('shots', 5), 'shot')}",
            [
                "Ways",
                "Frames of trained play",
                "Sessions named right",
                "New games missed",
                "Known games called unknown",
            ],
            [
                [
                    row.ways,
                    interval(row.trained_play),
                    *(interval(row.sessions[key]) for key in rates),
                ]
                for row in rows
            ],
        ),
    ]
