"""Measuring minimum and maximum rewards."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from dellcli.benchmark.config import with_spec
from dellcli.benchmark.references import EPISODES, measure_minimum
from dellcli.benchmark.schedule import read_spec, spec_path
from dellcli.config import BenchFlags
from dellcli.dataset.folder import editing, read_meta
from dellcli.envs.games import known_game
from dellcli.envs.installed import find_games
from dellcli.errors import DellError
from dellcli.experiments.single_game import learn_single_game
from dellcli.job import Job
from dellcli.storage import workfolder
from dellcli.storage.files import Json
from dellcli.training.config import TrainingConfig, configure_training

log = logging.getLogger(__name__)


def calibrate(
    games: Sequence[str], flags: BenchFlags, *, min_only: bool, dataset: Path | None, seeds: int = 1
) -> tuple[Json, Path]:
    """The report, which `dell bench --references` takes, and its folder. A maximum is a mean over `seeds` lessons."""
    flags = with_spec(flags)
    if dataset and flags.episode_steps:
        raise DellError("A dataset holds references for whole episodes. Leave out --dataset, or the limit on episodes.")
    held = [game.name for game in read_meta(dataset).games if known_game(game.name)] if dataset else []
    specified = [game.complete().name for game in read_spec(spec_path(flags.spec)).games] if flags.spec else []
    names = find_games(games) or specified or held
    if not names:
        raise DellError("Name the games to calibrate, a --spec, or a --dataset that holds some of the emulator's.")
    training = (
        configure_training(flags.model_copy(update={"method": flags.method or "e2e"})).playing(names).for_single_games()
    )
    training.check_room(1)
    lessons = {"seed": flags.seed} | ({"seeds": seeds} if seeds > 1 else {})
    config = {
        "games": names,
        "min_episodes": max(EPISODES, flags.episodes or 0),
        "maximum": None if min_only else training.describe() | lessons,
    } | ({"episode_steps": flags.episode_steps} if flags.episode_steps else {})
    folder = flags.out or workfolder.default_folder("calibrate", config)
    training = training.continuing(workfolder.started_threads(folder), flags.threads)
    if not min_only:
        training.exposure.overlap(names, flags.allow_overlap)
        config["maximum"] = training.describe() | lessons
    numbers = range(0) if min_only else range(flags.seed, flags.seed + seeds)

    def work(envelope: Json) -> Json:
        found = {
            game: workfolder.once(folder, game, partial(_measure, game, training, config, numbers, folder))
            for game in names
        }
        return {"games": found} | envelope

    job = Job(command="calibrate", report_format="references", config=config, folder=folder, device=training.device)
    report = job.run(work)
    if dataset:
        with editing(dataset) as meta:
            for game in set(names) & set(held):
                entry = meta.entry(game)
                entry.min_reward = report["games"][game]["min_reward"]
                if not min_only:
                    entry.max_reward = report["games"][game]["max_reward"]
    return report, folder


def _measure(game: str, training: TrainingConfig, config: Json, seeds: range, folder: Path) -> Json:
    def learn(seed: int) -> Json:
        return {"score": fmean(learn_single_game(game, training, seed).scores)}

    log.info("Calibrating %s.", game)
    reference = measure_minimum(game, training.threads, config["min_episodes"], training.episode_steps)
    if not seeds:
        return reference.model_dump()
    scores = [workfolder.once(folder, f"{game}.{seed}", partial(learn, seed))["score"] for seed in seeds]
    source = f"{(training.agent.learner or training.agent.agent).name}, {training.learn_steps:,} steps"
    return reference.with_maximum(fmean(scores), source).model_dump() | {"max_by_seed": scores}
