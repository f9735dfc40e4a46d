"""The tables that stand for each kind of report."""

from collections.abc import Sequence

from dellcli.benchmark.records import Report
from dellcli.benchmark.references import SEVERAL_TIMES
from dellcli.benchmark.statistics import FEWEST_FOR_INTERVAL
from dellcli.envs.games import atari_100k_games
from dellcli.experiments.records import GameRow, GamesReport, MapperReport
from dellcli.reporting.measures import MEASURES, human_scale
from dellcli.reporting.table import Table, counted, interval
from dellcli.storage.files import Json

OF_THE_BUFFER = ("BS", "BG", "BG_kb")


def reference_notes(runs: Sequence[Report]) -> list[str]:
    """What a reader must know of the references that some runs share."""
    notes = []
    for game in runs[0].games:
        best = max(each.final_score for run in runs for each in run.games if each.name == game.name)
        if game.excluded:
            notes.append(f"{game.name} is left out of the normalised scores: {game.excluded}.")
        elif game.is_borrowed():
            notes.append(f"{game.name} is normalised by its default mode's maximum, which may not suit it.")
        if game.is_dwarfed_by(best):
            notes.append(_too_low(game.name, game.normalise(best) or 0))
    if 0 < sum(not game.excluded for game in runs[0].games) < 3:
        notes.append("With fewer than three normalised games, none is trimmed and one can carry the score.")
    return notes


def _too_low(game: str, normalised: float) -> str:
    return f"{game}'s maximum is too low: it normalises a score to {normalised:.1f}, which inflates the means."


def run_tables(report: Report) -> list[Table]:
    config, metrics = report.config, report.metrics
    games = [
        [game.name, game.min_reward, game.max_reward, mar, game.final_score, game.final_normalised]
        for game, mar in zip(report.games, metrics.MAR, strict=True)
    ]
    header = ["Game", "Minimum", "Maximum", "MAR", "Final", "Normalised"]
    if any(human_scale(game) is not None for game in report.games):
        header.append("Human-normalised")
        games = [[*row, human_scale(game)] for row, game in zip(games, report.games, strict=True)]
    notes = reference_notes([report])
    if only_learned := [game.name for game in report.games if game.mar_from_closing]:
        notes.append(f"MAR is the closing score for {', '.join(only_learned)}: every session there learned.")
    if report.full_screen:
        notes.append("The agent played from whole screens, not 84x84 frames.")
    if report.overlap:
        notes.append(f"Pretraining saw {', '.join(report.overlap)}.")
    title = f"{config.method} on DeLL({config.alpha}, {config.beta}), seed {config.seed}"
    return [Table(title, header, games, " ".join(notes)), _metrics_table(report)]


def _metrics_table(report: Report) -> Table:
    """Of those that apply to the run."""
    values = report.metrics.model_dump()
    idle = [*(() if values["BS"] else OF_THE_BUFFER), *(() if values["probe_steps"] else ("probe_steps",))]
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
    seeds = f"seed{'s' * (len(config['seeds']) > 1)} {', '.join(map(str, config['seeds']))}"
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
        [row.name + " *" * (row.name in report.overlap), row.random_play, row.max_reward]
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
        Table(f"Atari-100k: {budget}", header, games, "* Pretraining saw this game." * bool(report.overlap)),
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
