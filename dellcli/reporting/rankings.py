"""The tables of a leaderboard. With `in_words` they are for print: fewer columns, under headings in place of keys."""

from collections.abc import Sequence

from dellcli.benchmark.meanings import HIGHER, MEASURES
from dellcli.benchmark.sequential import looks
from dellcli.benchmark.statistics import FEWEST_FOR_INTERVAL, FEWEST_FOR_VERDICT, Estimate
from dellcli.registry.catalogue import catalogue
from dellcli.registry.components import DEFAULT_METHOD
from dellcli.reporting.comparison import Comparison
from dellcli.reporting.finding import Unfinished
from dellcli.reporting.labels import setup_of
from dellcli.reporting.leaderboard import Group, Leaderboard, unlike
from dellcli.reporting.rows import Row
from dellcli.reporting.table import Table, counted, interval, quoted, text
from dellcli.storage.files import Json

# A group shows those of these metrics that its kind of run has.
SCORES = ("atari_5_median", "final_TNMR_trimmed", "final_TNMR", "last_cycle_score")
SHOWN = (
    *("normalised_games", "TNMR", "forgetting", "identification_accuracy"),
    *("MS", "MG", "MG_kb", "BS", "BG", "BG_kb", "MI", "worst_p99_ms", "LS", "learn_steps"),
)
SHOWN_IN_PRINT = ("forgetting", "total_mb")
MEMORY = (
    "forgetting",
    "backward_transfer",
    "isolated_forgetting",
    "zero_shot_transfer",
    "forward_transfer",
    "steps_to_match",
    "plasticity_ratio",
    "revisit_gain",
)
NOTICING = (
    "changes",
    "noticed_promptly",
    "never_noticed",
    "median_steps_to_notice",
    "false_changes_per_100k_steps",
    "visits_under_another_games_task",
)
BRACKETS = "Brackets hold 95% intervals over whole runs."
PLUS_MINUS = f"± is the standard deviation over seeds, since an interval takes {FEWEST_FOR_INTERVAL} of them."
UNRANKED = "No game has a normalised score, so the rows are not ranked. `dell calibrate` measures maxima."


def describe(met: Json, versions: bool = True) -> str:
    """A group's conditions in words. The versions of DeLL's own parts mean nothing to the readers of a paper."""
    size = f"DeLL({len(met['references'])}, {len(met['sessions'])})"
    if "stream" in met:
        words = [f"A stream of {size}", f"{met['visit_steps']:,} steps a visit", f"{met['learn_steps']:,} a lesson"]
        words += ["in real time"] if met["realtime"] else []
    else:
        words = [size, f"{met['learn_steps']:,} steps a switch", counted(met["episodes"], "episode")]
        words.append(f"switch {met['switch']}")
    if met["delay"]:
        words.append(f"actions {counted(met['delay'], 'frame')} late")
    if met["screen"] != "clean":
        words.append(f"{met['screen']} screens")
    if met["episode_steps"]:
        words.append(f"episodes cut at {met['episode_steps']:,} steps")
    if met.get("checkpoints"):
        words.append(counted(met["checkpoints"], "checkpoint"))
    if met.get("hints"):
        words.append("hints")
    if met["overlap"]:
        words.append("overlap with pretraining")
    if versions:
        words += [f"{name} behaviour {version}" for name, version in met["environment_behaviour"].items()]
        words.append(f"protocol {met['protocol_version']}")
    return ", ".join(words)


def ranking_tables(board: Leaderboard, in_words: bool = False) -> list[Table]:
    """The verdicts and the missing runs come last, where a terminal leaves them in sight."""
    tables = []
    for number, group in enumerate(board.groups, 1):
        tables += [ranking(number, board, in_words), *per_game(group), *findings(number, board, in_words)]
    return tables + unfinished_tables(board.unfinished)


def unfinished_tables(runs: Sequence[Unfinished]) -> list[Table]:
    rows = [[run.folder, run.method, run.seed, run.error or "crashed, stopped or still running"] for run in runs]
    note = "These runs are in no figure. If they failed for a reason of their method's, its figures flatter it."
    return [Table("Unfinished runs", ["Folder", "Method", "Seed", "Cause"], rows, note)] if rows else []


def unfinished_note(runs: Sequence[Unfinished]) -> str:
    return f"Unfinished, and so left out: {', '.join(run.folder for run in runs)}." if runs else ""


def ranking(number: int, board: Leaderboard, in_words: bool = False) -> Table:
    group = board.groups[number - 1]
    usual = [group.headline, group.own_score, *(SHOWN_IN_PRINT if in_words else (*SCORES, *SHOWN))]
    metrics = board.columns or group.known(dict.fromkeys(usual))
    spread = metrics if board.columns else (group.headline, *SCORES)
    rows = [[row.label, len(row.seeds), *(_cell(row, key, key in spread) for key in metrics)] for row in group.rows]
    notes = [
        _how_ranked(group, in_words),
        *_spread_notes(rows),
        f"Games: {', '.join(game.name for game in group.games)}.",
        *group.notes,
    ]
    title = describe(group.conditions, versions=not in_words)
    for place, other in enumerate(board.groups[: number - 1], 1):
        if describe(other.conditions, versions=not in_words) == title:
            notes.append(f"It differs from group {place} in {unlike(group, other)}.")
    notes += [*([] if in_words else _components(group)), unfinished_note(board.unfinished)]
    header = ["Method", "Seeds", *(_heading(key, in_words) for key in metrics)]
    if len(board.groups) > 1 or not in_words:
        title = f"Group {number}: {title}"
    return Table(title, header, rows, " ".join(filter(None, notes)), _best(group, metrics, 2), name="ranking")


def _how_ranked(group: Group, in_words: bool) -> str:
    name = _name(group.headline, in_words)
    if group.known([group.headline]):
        return f"Rows are ranked by {name}{'' if group.better == HIGHER else ', lowest first'}."
    return UNRANKED if group.is_by_score else f"These runs lack {name}, so the rows are not ranked."


def _heading(metric: str, in_words: bool) -> str:
    return MEASURES[metric].heading if in_words else metric.removesuffix("_accuracy")


def _name(metric: str, in_words: bool) -> str:
    return f"the {MEASURES[metric].phrase}" if in_words else metric


def _cell(row: Row, metric: str, spread: bool = True) -> str:
    """A metric that only some of the seeds have says how many."""
    found = row.estimate(metric)
    cell = interval(found) if spread else text(row.mean(metric))
    return f"{cell}, {counted(found.count, 'seed')}" if found and found.count and found.count < len(row.seeds) else cell


def _spread_notes(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = " ".join(str(cell) for row in rows for cell in row[1:])
    return [note for mark, note in ((" to ", BRACKETS), ("±", PLUS_MINUS)) if mark in cells]


def _leaders(group: Group, metric: str, better: int) -> list[int]:
    """The places of the rows with the best mean, as it is printed. Where all are equal, none leads."""
    means = {place: mean for place, row in enumerate(group.rows) if (mean := row.mean(metric)) is not None}
    best = max(means.values(), key=lambda mean: better * mean, default=None)
    leaders = [place for place, mean in means.items() if text(mean) == text(best)]
    return leaders if better and len(leaders) < len(means) else []


def _best(group: Group, metrics: Sequence[str], first_column: int) -> set[tuple[int, int]]:
    return {
        (place, column)
        for column, metric in enumerate(metrics, first_column)
        for place in _leaders(group, metric, MEASURES[metric].better)
    }


def _components(group: Group) -> list[str]:
    """A sentence for each set of them. An agent with the method's own name, or the usual one, says nothing new."""
    usual_agent = catalogue().method(DEFAULT_METHOD).agent
    users: dict[str, list[str]] = {}
    for row in group.rows:
        setup = setup_of(row.runs[0])
        kinds = setup.kinds
        if kinds["agent"] in (usual_agent, setup.method):
            del kinds["agent"]
        if kinds:
            users.setdefault(", ".join(f"{kind} {name}" for kind, name in kinds.items()), []).append(quoted(row.label))
    return [f"{', '.join(names)} {'uses' if len(names) == 1 else 'use'} {parts}." for parts, names in users.items()]


def per_game(group: Group) -> list[Table]:
    labels = [row.label for row in group.rows]

    def across(metric: str) -> list[str]:
        return [_cell(row, metric) for row in group.rows]

    def best(metrics: list[str], first_column: int) -> set[tuple[int, int]]:
        return {
            (line, first_column + place)
            for line, metric in enumerate(metrics)
            for place in _leaders(group, metric, HIGHER)
        }

    raw = [[game.name, game.minimum, game.maximum, *across(f"final_score {game.name}")] for game in group.games]
    note = " ".join(["Scores are in the game's own points.", *_spread_notes(raw)])
    marked = best([f"final_score {game.name}" for game in group.games], 3)
    tables = [Table("Final score in each game", ["Game", "Minimum", "Maximum", *labels], raw, note, marked)]
    if names := [game.name for game in group.games if group.known([f"human_normalised {game.name}"])]:
        metrics = {name: f"human_normalised {name}" for name in names} | {"Mean": "human_normalised"}
        rows = [[name, *across(metric)] for name, metric in metrics.items()]
        overall = [row.metrics["human_normalised"] for row in group.rows]
        rows.append(["IQM", *(interval(each.iqm if each else None) for each in overall)])
        note = "0 is random play and 1 is a human tester, both as published."
        if unknown := [game.name for game in group.games if not game.has_human_score]:
            note += f" No human score is known for {', '.join(unknown)}."
        marked = best(list(metrics.values()), 1)
        tables.append(Table("Human-normalised final score", ["Game", *labels], rows, note, marked))
    return tables


def findings(number: int, board: Leaderboard, in_words: bool = False) -> list[Table]:
    """What a group's runs show beyond their ranking."""
    group = board.groups[number - 1]
    tables = []
    for title, wanted in {"Forgetting and transfer": MEMORY, "Noticing changes of game": NOTICING}.items():
        if metrics := group.known(wanted):
            rows = [[row.label, *(_cell(row, key) for key in metrics)] for row in group.rows]
            header = ["Method", *(_heading(key, in_words) for key in metrics)]
            tables.append(Table(title, header, rows, " ".join(_spread_notes(rows)), _best(group, metrics, 1)))
    if not in_words and any(row.noise for row in group.rows):
        tables.append(_noise(group))
    if group.gaps:
        tables.append(_gaps(group, _name(group.headline, in_words)))
    if comparisons := [each for each in board.comparisons if each.group == number]:
        tables.append(_against(comparisons, _name(group.headline, in_words)))
    return tables


def _noise(group: Group) -> Table:
    rows = [
        [row.label, *(f"{share:.0%}" for share in (found.episodes, found.lessons, found.scoring_time)), found.add]
        for row in group.rows
        if (found := row.noise)
    ]
    header = ["Method", "From episodes", "From lessons", "Time not spent learning", "Add"]
    note = "Shares of the variance of the games' normalised final scores. From a few seeds they are rough."
    return Table("Where the noise comes from", header, rows, note)


def _gaps(group: Group, metric: str) -> Table:
    fewest = FEWEST_FOR_VERDICT
    note = f"A verdict takes {fewest} seeds of each."
    if group.sequential and (seeds := list(looks(len(group.rows)))):
        fewest = seeds[0]
        note = f"{_outcome(group)} Seeds were added while methods were tied, "
        note += f"so verdicts are given only at {', '.join(map(str, seeds))} seeds."
    note += " At most 1 in 20 tables of equal methods names a winner."
    if any(_has_interval(gap.difference) for gap in group.gaps):
        note += " An interval is for its own pair, and is no verdict."
    leads = [*(interval(gap.difference) for gap in group.gaps), "-"]
    rows = [[row.label, lead, _verdict(row, fewest)] for row, lead in zip(group.rows, leads, strict=True)]
    header = [
        "Method",
        "Lead over the next" if group.better == HIGHER else "Difference from the next",
        "Beyond noise, ahead of",
    ]
    return Table(f"Gaps in {metric}", header, rows, note, name="gaps")


def verdict_lines(board: Leaderboard) -> list[str]:
    """Who is ahead of whom, and whether that settles each group."""
    lines = []
    for group in board.groups:
        if len(board.groups) > 1:
            lines.append(f"{describe(group.conditions)}, on {', '.join(game.name for game in group.games)}:")
        for row in group.rows:
            if row.ahead_of:
                lines.append(f"{quoted(row.label)} is ahead of {', '.join(map(quoted, row.ahead_of))}, beyond noise.")
        lines.append(_outcome(group))
    return lines


def _outcome(group: Group) -> str:
    if group.decided:
        return "Every pair is decided."
    ties = [
        f"{quoted(upper.label)} and {quoted(lower.label)} at {counted(min(len(upper.seeds), len(lower.seeds)), 'seed')}"
        for upper, lower in group.ties()
    ]
    if not ties:
        return f"Nothing is decided, because no two methods here have a {group.headline}."
    return f"Not decided. Still tied: {'; '.join(ties)}."


def _has_interval(estimate: Estimate | None) -> bool:
    return estimate is not None and estimate.low is not None


def _verdict(row: Row, fewest: int) -> str:
    return "too few seeds" if len(row.seeds) < fewest else "; ".join(row.ahead_of) or "-"


def _against(comparisons: list[Comparison], metric: str) -> Table:
    header = ["Method", "Seeds", f"Difference in {metric}", "Probability of improvement"]
    rows = [
        [each.method, len(each.seeds), interval(each.difference), each.probability_of_improvement]
        for each in comparisons
    ]
    note = "\n".join(each.sentence for each in comparisons)
    return Table(f"Against {quoted(comparisons[0].against)}", header, rows, note, name="against")


def full_table(board: Leaderboard) -> Table:
    """Every metric of every row."""
    rows = [
        [number, row.label, key, found.mean.count, interval(found.mean), found.iqm.value]
        for number, group in enumerate(board.groups, 1)
        for row in group.rows
        for key, found in row.metrics.items()
        if found
    ]
    return Table(
        "Every metric", ["Group", "Method", "Metric", "Seeds", "Mean", "IQM"], rows, f"{BRACKETS} {PLUS_MINUS}"
    )
