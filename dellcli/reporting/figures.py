"""Pictures of one run."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator

from dellcli.benchmark.metrics import revisits, with_owners
from dellcli.benchmark.records import CurvePoint, GameResult, Report, Session
from dellcli.benchmark.reports import AnyReport
from dellcli.benchmark.stream_records import StreamReport
from dellcli.benchmark.transfer import transfers
from dellcli.errors import DellError
from dellcli.registry.catalogue import catalogue
from dellcli.registry.components import DEFAULT_METHOD, class_of
from dellcli.reporting.measures import game_scores
from dellcli.reporting.panels import NO_EPISODE, explain
from dellcli.reporting.series import learning_curve
from dellcli.reporting.style import BLACK, BLUE, GREY, ORANGE, WIDTH, canvas
from dellcli.reporting.table import text

MAX_NUMBERED = 12  # a larger matrix has no room for figures in its cells
CLEAR_TRIAL = 4  # standard errors
SHARED, NOTHING, UNSTATED = "the shared network", "nothing", "not logged"


def run_figures(report: AnyReport) -> dict[str, Figure]:
    """Those that the run has the numbers for, by their captions."""
    if isinstance(report, StreamReport):
        drawn = {"The task that played": tasks(report), "Final scores against the references": scores(report)}
    else:
        drawn = {
            "Sessions": timeline(report),
            "Final scores against the references": scores(report),
            "Growth": growth(report),
            "The mapper's choices": confusion(report),
            "Forward transfer": transfer(report),
            "Trials: standard errors above random play": trials(report),
            **{f"Learning {game.name}": learning(report, game) for game in report.games},
        }
    return {caption: figure for caption, figure in drawn.items() if figure}


def _by_game(names: Sequence[str]) -> tuple[Figure, Axes]:
    figure, axes = canvas(max(2.8, 1 + 0.22 * len(names)))
    axes.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
    return figure, axes


def timeline(report: Report) -> Figure:
    names = report.config.schedule.names
    figure, axes = _by_game(names)
    for mode, colour in (("learn", ORANGE), ("evaluate", BLUE)):
        shown = [(n, names.index(each.game)) for n, each in enumerate(report.sessions, 1) if each.mode == mode]
        if shown:
            axes.barh([row for _, row in shown], 0.9, 0.7, [n - 0.45 for n, _ in shown], color=colour, label=mode)
    axes.set(xlabel="session", xlim=(0.4, len(report.sessions) + 0.6))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def tasks(report: StreamReport) -> Figure:
    """Each stretch of a stream in its game's row, coloured by whether the game's own task played it."""
    names = report.config.schedule.names
    colours = {"the game's own": BLUE, "another, or none": ORANGE}
    figure, axes = _by_game(names)
    start = 0
    for visit, stretches in zip(report.visits, report.stretches(), strict=True):
        for (step, opened_in), (end, _) in pairwise([*stretches, (visit.steps, None)]):
            colour = BLUE if opened_in == visit.game else ORANGE
            axes.barh(names.index(visit.game), end - step, 0.7, start + step, color=colour)
        start += visit.steps
    axes.set(xlabel="steps", xlim=(0, start))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    key = [Patch(color=colour, label=label) for label, colour in colours.items()]
    figure.legend(handles=key, loc="outside upper right", ncols=2, frameon=False)
    return figure


def scores(report: AnyReport) -> Figure | None:
    games = [game for game in game_scores(report) if game.final_normalised is not None]
    if not games:
        return None
    figure, axes = _by_game([game.name for game in games])
    bars = axes.barh(range(len(games)), [game.final_normalised or 0 for game in games], 0.6, color=BLUE)
    axes.bar_label(bars, [text(game.final_score) for game in games], padding=3)
    for level in (0, 1):
        axes.axvline(level, color=GREY, linestyle="--", linewidth=1)
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    axes.set_xlabel("0 is random play, 1 the maximum")
    return figure


def growth(report: Report) -> Figure:
    figure = Figure((WIDTH, 2.8), layout="constrained")
    sizes = [report.initial_sizes, *(session.sizes for session in report.sessions)]
    for axes, key, label in zip(
        figure.subplots(2, sharex=True), ("model_mb", "buffer_kb"), ("model, MB", "buffer, KB"), strict=True
    ):
        axes.step(range(len(sizes)), [getattr(each, key) for each in sizes], where="post", color=BLUE)
        axes.set_ylabel(label)
    axes.set_xlabel("session")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _matrix(
    values: np.ndarray, rows: Sequence[str], columns: Sequence[str], unit: str, signed: bool, large: float = 1
) -> tuple[Figure, Axes]:
    """The scale reaches at least to `large`, so that a small value is pale even if it is the largest."""
    side = max(WIDTH, 1.5 + 0.17 * len(columns))
    figure, axes = canvas(max(3.2, 1.5 + 0.17 * len(rows)), side)
    top = float(np.nanmax(np.abs(values), initial=large))
    image = axes.imshow(values, cmap="RdBu" if signed else "Blues", vmin=-top if signed else 0, vmax=top, aspect="auto")
    figure.colorbar(image, label=unit, ticks=MaxNLocator(4, integer=not signed))
    axes.set_yticks(range(len(rows)), rows)
    axes.set_xticks(range(len(columns)), columns, rotation=45, ha="right", rotation_mode="anchor")
    for (row, column), value in np.ndenumerate(values if len(rows) <= MAX_NUMBERED else np.zeros((0, 0))):
        if np.isfinite(value) and (signed or value):
            colour = "white" if abs(value) > 0.6 * top else "black"
            axes.text(
                column,
                row,
                f"{value:+z.2f}" if signed else f"{value:.0f}",
                ha="center",
                va="center",
                color=colour,
            )
    return figure, axes


def confusion(report: Report) -> Figure | None:
    names, counts = (
        report.config.schedule.names,
        Counter(revisits(report, report.config.switch, report.protocol_version)),
    )
    if not (report.identifies and counts):
        return None
    values = np.array([[counts[game, taken] for taken in [*names, None]] for game in names], float)
    figure, axes = _matrix(values, names, [*names, "unknown"], "revisits", signed=False)
    axes.set(xlabel="taken for", ylabel="game revisited")
    return figure


def transfer(report: Report) -> Figure | None:
    """A lesson's forward transfer stands under all that it started from."""
    references = {game.name: game for game in report.games}
    gains = {id(session): gain for session, gain in transfers(report, references, report.protocol_version)}
    cells = {
        (session.game, source): gains[id(session)]
        for session, owners in with_owners(report)
        if id(session) in gains
        for source in _sources(report, session, owners)
    }
    if not cells:
        return None
    games = list(dict.fromkeys(game for game, _ in cells))
    sources = list(dict.fromkeys(source for _, source in cells))
    values = np.array([[cells.get((game, source), np.nan) for source in sources] for game in games])
    figure, axes = _matrix(values, games, sources, "forward transfer", signed=True)
    axes.set(xlabel="started from", ylabel="game learned")
    return figure


def _sources(report: Report, lesson: Session, owners: dict[int, str]) -> list[str]:
    """The games whose policies a lesson says that it started from, or else what its agent is known to start from."""
    logged = [note["started_from"] for note in lesson.diagnostics if "started_from" in note]
    if games := [owners[task] for tasks in logged for task in tasks if task in owners]:
        return games
    with suppress(DellError):  # the agent is not installed here
        if class_of(report.config.agent).takes_strategies:
            return [SHARED]
    has_a_policy_for_each_task = report.config.agent.name == catalogue().method(DEFAULT_METHOD).agent
    return [NOTHING if logged or has_a_policy_for_each_task else UNSTATED]


def trials(report: Report) -> Figure | None:
    """How far each stored policy led random play in its trial on a new game, if the learner logged that."""
    names = report.config.schedule.names
    values = np.full((len(names), len(names)), np.nan)
    for session, owners in with_owners(report):
        for note in filter(lambda note: "trial_leads" in note, session.diagnostics):
            for task, lead in zip(note["tried"], note["trial_leads"], strict=True):
                if task in owners:
                    values[names.index(session.game), names.index(owners[task])] = lead
    if np.isnan(values).all():
        return None
    figure, axes = _matrix(values, names, names, "standard errors", signed=True, large=CLEAR_TRIAL)
    axes.set(xlabel="policy of", ylabel="tried on")
    return figure


def learning(report: Report, game: GameResult) -> Figure:
    """A game's lessons follow one another."""
    (figure, axes), spent = canvas(2.4), 0

    def draw(curve: list[CurvePoint], colour: str, label: str) -> None:
        points = [(spent + point.steps, point.score) for point in curve if point.score is not None]
        axes.plot([x for x, _ in points], [y for _, y in points], ".-", color=colour, label=label)

    for session in report.sessions:
        if (session.game, session.mode) == (game.name, "learn"):
            draw(session.curve, BLUE, "learning")
            if session.baseline:
                draw(session.baseline.curve, BLACK, "from nothing")
                axes.plot(spent + session.learn_steps, fmean(session.baseline.scores), "*", color=BLACK, markersize=8)
            spent += session.learn_steps
            axes.plot(spent, fmean(session.scores), "*", color=ORANGE, markersize=11, label="scored")
    if not spent:
        explain(axes, "This game was never learned: another game's policy played it.")
        return figure
    if not learning_curve(report, game.name):
        axes.set_title(NO_EPISODE, color=GREY, fontsize=8)
    axes.axhline(game.min_reward, color=GREY, linestyle="--", linewidth=1, label="random play")
    axes.set(xlabel="steps", ylabel="score", xlim=(0, 1.04 * max(spent, report.config.learn_steps)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    handles, labels = axes.get_legend_handles_labels()
    once = dict(zip(labels, handles, strict=True))
    figure.legend(once.values(), once, loc="outside upper right", ncols=4, frameon=False, fontsize=8, columnspacing=1)
    return figure
