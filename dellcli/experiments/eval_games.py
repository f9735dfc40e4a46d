"""The paper's Table 2: each game learned on its own, beside baselines and the paper's figures."""

import csv
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

from dellcli.benchmark.references import Reference, default_references, human_normalised
from dellcli.config import AgentFlags
from dellcli.envs.games import DATA, PAPER_GAMES, atari_100k_games
from dellcli.envs.installed import find_games
from dellcli.errors import DellError
from dellcli.experiments import atari_100k
from dellcli.experiments.baselines import best_held_action
from dellcli.experiments.eval_mapper import trained_play_accuracy
from dellcli.experiments.records import GameRow, GameRun, GamesReport, Summary
from dellcli.experiments.single_game import learn_single_game
from dellcli.job import Job
from dellcli.storage import workfolder
from dellcli.storage.files import Json
from dellcli.training.config import TrainingConfig, configure_training

log = logging.getLogger(__name__)

BASELINES = {"paper_method": "paper", "random_encoder": "random"}
MAPPERS = ("cec", "meta")
SCORES = ("random_play", "held_action", "trained", *BASELINES, "net_mean", "published")


Runs = dict[str, list[GameRun]]  # one game's, by column


def eval_games(
    games: Sequence[str], flags: AgentFlags, *, seeds: int, baselines: bool, protocol: str = "dell"
) -> tuple[GamesReport, Path]:
    """`baselines` adds the methods `paper` and `random`, at the first seed, and both mappers' accuracy."""
    own_rules = protocol == "dell"
    names = find_games(games) or list(PAPER_GAMES if own_rules else atari_100k_games())
    training = (
        (configure_training(flags) if own_rules else atari_100k.configure(names, flags))
        .playing(names)
        .for_single_games()
    )
    baselines = baselines and own_rules
    columns = {"trained": training}
    budget = AgentFlags(
        learn_steps=training.learn_steps,
        episodes=training.episodes,
        threads=training.threads,
        device=flags.device,
        screen=flags.screen,
    )
    if baselines:
        for column, method in BASELINES.items():
            columns[column] = configure_training(budget.model_copy(update={"method": method}))
    for each in columns.values():
        each.check_room(1)
    seen = {
        game for each in columns.values() for game in each.exposure.overlap(names, flags.allow_overlap or not own_rules)
    }
    overlap = [game for game in names if game in seen]
    numbers = list(range(flags.seed, flags.seed + seeds))
    config = training.describe() | {"games": names, "seeds": numbers, "baselines": baselines}
    folder = flags.out or workfolder.default_folder("eval-games", config)

    def work(envelope: Json) -> Json:
        references = default_references(names, training.threads) if own_rules else atari_100k.references(names)
        runs = _learn_all(columns, names, numbers, folder)
        agents = [folder / "agents" / game for game in names]
        mappers = MAPPERS if baselines and not training.capture else ()  # they are examined on clean screens
        accuracy = {name: _accuracy(name, flags, training, agents) for name in mappers}
        held = {game: best_held_action(game, training.threads)["score"] for game in names if own_rules}
        rows = [game_row(game, references[game], runs[game], held.get(game), accuracy) for game in names]
        return GamesReport(
            games=rows,
            normalised=_summary(rows, references),
            human=atari_100k.human_summary(rows),
            published_100k={} if own_rules else atari_100k.PUBLISHED,
            overlap=overlap,
            **envelope,
        ).model_dump()

    job = Job(
        command="eval games",
        report_format="eval-games",
        config=config,
        folder=folder,
        components=training.agent.components(),
        device=training.device,
    )
    return GamesReport.model_validate(job.run(work)), folder


def _accuracy(mapper: str, flags: AgentFlags, training: TrainingConfig, agents: list[Path]) -> dict[str, float]:
    """Of a mapper on the run's own encoder. Empty if the run has none, or if only pretraining could fit the mapper."""
    if training.agent.encoder is None:
        return {}
    settings = {key: value for key, value in (flags.settings or {}).items() if key.startswith("encoder.")}
    choice = {"method": mapper, "encoder": training.agent.encoder.name, "settings": settings}
    try:
        config = configure_training(flags.model_copy(update=choice | dict.fromkeys(("mapper", "selector", "learner"))))
    except DellError as error:
        log.warning("The table has no accuracy for %s. %s", mapper, error)
        return {}
    return trained_play_accuracy(config, agents, flags.seed)


def _learn_all(columns: dict[str, TrainingConfig], games: list[str], seeds: list[int], folder: Path) -> dict[str, Runs]:
    def learn(column: str, game: str, seed: int) -> dict[str, Any]:
        keep = folder / "agents" / game if (column, seed) == ("trained", seeds[0]) else None
        return learn_single_game(game, columns[column], seed, keep).model_dump()

    runs: dict[str, Runs] = {game: {column: [] for column in columns} for game in games}
    for column, config in columns.items():
        for seed in seeds if column == "trained" else seeds[:1]:
            for game in games:
                lesson = workfolder.once(folder, f"{column}-{game}-{seed}", partial(learn, column, game, seed))
                runs[game][column].append(run := GameRun.model_validate(lesson | {"seed": seed}))
                log.info("%s, %s, seed %d: %.0f", game, config.agent.method, seed, fmean(run.scores))
    return runs


def game_row(
    game: str, reference: Reference, runs: Runs, held: float | None, accuracy: dict[str, dict[str, float]]
) -> GameRow:
    by_seed = {column: [fmean(run.scores) for run in each] for column, each in runs.items()}
    means, paper = {column: fmean(values) for column, values in by_seed.items()}, paper_table_2().get(game)
    return GameRow(
        name=game,
        random_play=reference.min_reward,
        held_action=held,
        trained=means["trained"],
        paper_method=means.get("paper_method"),
        random_encoder=means.get("random_encoder"),
        net_mean=means["trained"] * accuracy["cec"][game] if accuracy.get("cec") else None,
        published=paper["trained"] if paper else None,
        max_reward=reference.max_reward,
        excluded=reference.flaw(),
        trained_by_seed=by_seed["trained"],
        trained_deviation=stdev(by_seed["trained"]) if len(by_seed["trained"]) > 1 else None,
        trained_median=median(score for run in runs["trained"] for score in run.scores),
        trained_normalised=reference.normalise(means["trained"]),
        human_normalised=human_normalised(game, means["trained"]),
        accuracy={name: by_game.get(game) for name, by_game in accuracy.items()},
        paper=paper,
        runs=runs,
    )


def _summary(rows: list[GameRow], references: dict[str, Reference]) -> dict[str, Summary | None]:
    """A column has a summary only if it covers every game that counts."""
    counted, summary = [row for row in rows if not row.excluded], {}
    for column in SCORES:
        scores = [(references[row.name], getattr(row, column)) for row in counted]
        values: list[Any] = [None if score is None else reference.normalise(score) for reference, score in scores]
        summary[column] = Summary(mean=fmean(values), median=median(values)) if values and None not in values else None
    return summary


def paper_table_2() -> dict[str, dict[str, float]]:
    """Table 2 of Lekkala et al., arXiv:2311.13648."""
    with (DATA / "paper-table-2.csv").open(encoding="utf-8") as file:
        return {row.pop("game"): {key: float(row[key]) for key in row} for row in csv.DictReader(file)}
