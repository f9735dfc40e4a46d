"""The tables of a leaderboard."""

from dellcli.benchmark.statistics import Estimate
from dellcli.config import KINDS
from dellcli.reporting.leaderboard import Group, Leaderboard, Row
from dellcli.reporting.paired import Comparison
from dellcli.reporting.table import Table, counted, interval, quoted
from dellcli.storage.files import Json

SHOWN = (
    "TNMR",
    "forgetting",
    "identification_accuracy",
    "MS",
    "MG",
    "MG_kb",
    "BS",
    "BG",
    "BG_kb",
    "MI",
    "LS",
    "learn_steps",
)
MEMORY = ("forgetting", "backward_transfer", "isolated_forgetting", "zero_shot_transfer", "forward_transfer")
BRACKETS = "Brackets hold 95% Student's t intervals over whole runs."
STAR = "A star marks an interval that excludes zero."


def describe(met: Json) -> str:
    title = f"DeLL({len(met['references'])}, {len(met['sessions'])}), {met['learn_steps']:,} steps a switch"
    flags = [
        f"switch {met['switch']}",
        *["hints"] * met["hints"],
        *["overlap with pretraining"] * bool(met["overlap"]),
        f"protocol {met['protocol_version']}",
    ]
    return ", ".join([title, counted(met["episodes"], "episode"), *flags])


def ranking_tables(board: Leaderboard) -> list[Table]:
    """The verdicts come last, where a terminal leaves them in sight."""
    return [
        table
        for number, group in enumerate(board.groups, 1)
        for table in (ranking(number, group), *per_game(group), *verdicts(number, board))
    ]


def ranking(number: int, group: Group) -> Table:
    rows = []
    for row in group.rows:
        final = row.metrics["final_TNMR"]
        headline = map(interval, (final.mean, final.iqm) if final else (None, None))
        rows.append([row.label, len(row.seeds), *headline, *(row.mean(key) for key in SHOWN)])
    header = ["Method", "Seeds", "final_TNMR", "IQM", *(key.removesuffix("_accuracy") for key in SHOWN)]
    notes = [BRACKETS, f"Games: {', '.join(game.name for game in group.games)}."]
    notes += [f"{game.name} is left out of TNMR: {game.excluded}." for game in group.games if game.excluded]
    notes += filter(None, dict.fromkeys(map(_components, group.rows)))
    return Table(f"Group {number}: {describe(group.conditions)}", header, rows, " ".join(notes))


def _components(row: Row) -> str:
    """A learner or an agent that has the method's own name says nothing new."""
    method = row.entrant["method"]
    parts = {kind: row.entrant[kind] for kind in KINDS if row.entrant.get(kind, "modular") != "modular"}
    names = [f"{kind} {name}" for kind, name in parts.items() if name != method or kind not in ("learner", "agent")]
    return f"{quoted(method)} uses {', '.join(names)}." if names else ""


def per_game(group: Group) -> list[Table]:
    labels = [row.label for row in group.rows]

    def across(metric: str) -> list[str]:
        return [interval(row.estimate(metric)) for row in group.rows]

    raw = [[game.name, game.min_reward, game.max_reward, *across(f"final_score {game.name}")] for game in group.games]
    tables = [Table("Final score in each game", ["Game", "Minimum", "Maximum", *labels], raw)]
    if names := [game.name for game in group.games if group.known([f"human_normalised {game.name}"])]:
        rows = [[name, *across(f"human_normalised {name}")] for name in names]
        overall = [row.metrics["human_normalised"] for row in group.rows]
        rows += [
            ["Mean", *across("human_normalised")],
            ["IQM", *(interval(each.iqm if each else None) for each in overall)],
        ]
        note = "0 is random play and 1 is a human tester, both as published."
        if unknown := [game.name for game in group.games if game.name not in names]:
            note += f" No human score is known for {', '.join(unknown)}."
        tables.append(Table("Human-normalised final score", ["Game", *labels], rows, note))
    return tables


def verdicts(number: int, board: Leaderboard) -> list[Table]:
    """What is beyond noise in a group."""
    group, tables = board.groups[number - 1], []
    if metrics := group.known(MEMORY):
        rows = [[row.label, *(_starred(row.estimate(key)) for key in metrics)] for row in group.rows]
        tables.append(Table("Forgetting and transfer", ["Method", *metrics], rows, STAR))
    if group.gaps:
        leads = [*(_starred(gap.difference) for gap in group.gaps), "-"]
        rows = [[row.label, lead, "; ".join(row.ahead_of) or "-"] for row, lead in zip(group.rows, leads, strict=True)]
        note = f"Runs are paired by seed. {STAR} Each pair is judged alone, so about 1 in 20 equal pairs will pass."
        tables.append(
            Table("Gaps in final_TNMR", ["Method", "Lead over the next", "Beyond noise, ahead of"], rows, note)
        )
    if comparisons := [each for each in board.comparisons if each.group == number]:
        tables.append(_against(comparisons))
    return tables


def _against(comparisons: list[Comparison]) -> Table:
    header = ["Method", "Shared seeds", "Difference in final_TNMR", "Probability of improvement"]
    rows = [
        [each.method, len(each.seeds), _starred(each.difference), each.probability_of_improvement]
        for each in comparisons
    ]
    return Table(f"Against {quoted(comparisons[0].against)}", header, rows, "\n".join(c.sentence for c in comparisons))


def _starred(estimate: Estimate | None) -> str:
    return interval(estimate) + (" *" if estimate and estimate.sign else "")


def full_table(board: Leaderboard) -> Table:
    """Every metric of every row, with its 95% intervals."""
    rows = [
        [number, row.label, len(row.seeds), key, *dict(found.mean).values(), *dict(found.iqm).values()]
        for number, group in enumerate(board.groups, 1)
        for row in group.rows
        for key, found in row.metrics.items()
        if found
    ]
    header = ["group", "method", "seeds", "metric", "mean", "mean_low", "mean_high", "iqm", "iqm_low", "iqm_high"]
    return Table("Every metric", header, rows)
