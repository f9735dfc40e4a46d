"""Measuring minimum and maximum rewards."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from dellcli.benchmark.references import EPISODES, measure_minimum
from dellcli.config import AgentFlags
from dellcli.dataset.folder import editing, read_meta
from dellcli.envs.games import known_game
from dellcli.envs.installed import find_games
from dellcli.errors import DellError
from dellcli.experiments.single_game import learn_single_game
from dellcli.registry.provenance import provenance
from dellcli.storage import files, workfolder
from dellcli.storage.files import Json
from dellcli.training.config import TrainingConfig, configure_training

log = logging.getLogger(__name__)


def calibrate(games: Sequence[str], flags: AgentFlags, *, min_only: bool, dataset: Path | None) -> tuple[Json, Path]:
    """The report, which `dell bench --references` takes, and its folder."""
    held = [game.name for game in read_meta(dataset).games if known_game(game.name)] if dataset else []
    names = find_games(games) or held
    if not names:
        raise DellError("Name the games to calibrate, or a --dataset that holds some of the emulator's.")
    training = configure_training(flags.model_copy(update={"method": "e2e"})).playing(names)
    training.check_room(1)
    config = {
        "games": names,
        "min_episodes": max(EPISODES, flags.episodes or 0),
        "maximum": None if min_only else training.describe() | {"seed": flags.seed},
    }
    folder = flags.out or workfolder.default_folder("calibrate", config)
    training = training.continuing(workfolder.started_threads(folder), flags.threads)
    if not min_only:
        config["maximum"] = training.describe() | {"seed": flags.seed}
    with workfolder.claim(folder, "calibrate", config):
        found = {game: workfolder.once(folder, game, partial(_measure, game, training, config)) for game in names}
        content = {"games": found, "config": config, "provenance": provenance(device=training.device)}
        report = files.write_document(folder / workfolder.REPORT, "references", content)
    if dataset:
        with editing(dataset) as meta:
            for game in set(names) & set(held):
                entry = meta.entry(game)
                entry.min_reward = found[game]["min_reward"]
                entry.max_reward = entry.max_reward if min_only else found[game]["max_reward"]
    return report, folder


def _measure(game: str, training: TrainingConfig, config: Json) -> Json:
    log.info("Calibrating %s.", game)
    reference = measure_minimum(game, training.threads, config["min_episodes"])
    if config["maximum"]:
        reference.max_reward = fmean(learn_single_game(game, training, config["maximum"]["seed"]).scores)
        reference.max_source = f"ppo-e2e, {training.learn_steps:,} steps"
    return reference.model_dump()
