"""The tables, the verdicts and the picture of `dell eval encoder`."""

from collections.abc import Iterable
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

from dellcli.benchmark.metrics import mean
from dellcli.benchmark.statistics import mean_estimate
from dellcli.experiments.records import EncoderReport, EncoderRow, Gap, LinearProbes
from dellcli.reporting.style import BLUE, GREY, SHADE, canvas
from dellcli.reporting.table import Table, counted, interval, quoted, text

PROBES_NOTE = (
    "Player: the share of frames in which it is found. Sprites: the variance explained in a map of them. "
    "Reward and death: how well one within 8 steps is foretold, from 0 for chance to 1. Game: the share named right."
)


def encoder_tables(report: EncoderReport) -> list[Table]:
    config = report.config
    named = {row.label: row.probes for row in report.rows} | {"(nothing to read)": report.chance}
    rows: list[list[object]] = [[label, *_probe_cells(probes.values())] for label, probes in named.items()]
    header = ["Encoder", *(name.capitalize() for name in LinearProbes.model_fields), "Mean"]
    seen = f" Pretraining saw {', '.join(report.overlap)}." if report.overlap else ""
    tables = [Table(f"Probes, on {', '.join(config['probe_games'])}", header, rows, PROBES_NOTE + seen)]
    for screen in config["screens"]:
        rows = [[row.label, *_play_cells(row, screen, config["games"])] for row in report.rows]
        budget = f"{config['learn_steps']:,} steps, {counted(config['episodes'], 'episode')}"
        title = f"Play on {screen} screens: {budget}, {counted(len(config['seeds']), 'seed')}"
        note = "Games are in their own points. ± is the standard deviation over seeds, and brackets hold 95% intervals."
        if (correlation := report.rank_correlation[screen]) is not None:
            note += f" The rank correlation of these {len(rows)} rows with their probes is {correlation:.2f}."
        tables.append(Table(title, ["Encoder", *config["games"], "Normalised mean"], rows, note))
    return tables


def _probe_cells(games: Iterable[LinearProbes]) -> list[float | None]:
    games = list(games)
    by_probe = [mean(getattr(game, name) for game in games) for name in LinearProbes.model_fields]
    return [*by_probe, fmean(game.mean for game in games)]


def _play_cells(row: EncoderRow, screen: str, games: list[str]) -> list[object]:
    lessons = row.play[screen]
    raw = [fmean(fmean(each.scores) for each in lessons if each.game == game) for game in games]
    by_seed = np.reshape(row.values(screen), (-1, len(games))).mean(1)
    return [*raw, interval(mean_estimate(by_seed))]


def verdicts(report: EncoderReport) -> list[str]:
    """One for each level and encoder."""
    lines = []
    for level, is_play in (("Probes", False), ("Play", True)):
        for row in report.rows:
            gaps = [gap for gap in report.gaps if gap.encoder == row.label and (gap.screen is not None) == is_play]
            if gaps:
                over_twin = [gap for gap in gaps if gap.against == row.twin]
                clauses = "; ".join(_clause(gap, row) for gap in gaps)
                lines.append(f"{level}: {_answer(over_twin, quoted(row.label))} It is {clauses}.")
    return lines


def _answer(over_twin: list[Gap], name: str) -> str:
    if not over_twin:
        return f"{name} has no pretrained weights."
    if not over_twin[0].decidable:
        return f"{counted(over_twin[0].pairs, 'pair')} cannot tell whether pretraining helps {name}."
    signs = {gap.difference > 0 for gap in over_twin if gap.beyond_noise}
    if not signs:
        return f"pretraining makes no clear difference to {name}."
    effect = (
        "helps on one kind of screen, and hurts on another," if len(signs) > 1 else "helps" if all(signs) else "hurts"
    )
    return f"pretraining {effect} {name}."


def _clause(gap: Gap, row: EncoderRow) -> str:
    other = "its untrained twin" if gap.against == row.twin else quoted(gap.against)
    place = f"{text(abs(gap.difference))} {'ahead of' if gap.difference >= 0 else 'behind'} {other}"
    screens = f" on {gap.screen} screens" if gap.screen else ""
    return f"{place}{screens} ({'beyond' if gap.beyond_noise else 'within'} noise)"


def scores_figure(report: EncoderReport, screen: str | None) -> Figure:
    """A dot for each game or lesson, and a bar for their mean. Twins are grey."""
    twins = {row.twin for row in report.rows}
    figure, axes = canvas(0.8 + 0.45 * len(report.rows))
    for place, row in enumerate(report.rows):
        values = row.values(screen)
        axes.barh(place, fmean(values), 0.7, color=SHADE)
        axes.plot(values, [place + 0.15] * len(values), "o", color=GREY if row.label in twins else BLUE, markersize=3)
        axes.annotate(text(row.label), (0.01, place - 0.1), xycoords=("axes fraction", "data"), fontsize="small")
    axes.set(yticks=[], xlabel="Normalised score of each lesson" if screen else "Mean of the probes in each game")
    axes.invert_yaxis()
    return figure
