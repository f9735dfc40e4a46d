"""Measuring minimum and maximum rewards."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from dellcli import files, workfolder
from dellcli.agent.choice import Setup, set_up
from dellcli.atari.games import find_games, known_game
from dellcli.benchmark.alone import learn_alone
from dellcli.benchmark.references import EPISODES, measure_minimum
from dellcli.dataset.folder import editing, read_meta
from dellcli.errors import DellError
from dellcli.files import Json
from dellcli.reporting.provenance import provenance

log = logging.getLogger(__name__)


def calibrate(
    games: Sequence[str],
    *,
    min_only: bool = False,
    dataset: Path | None = None,
    preset: str = "default",
    learn_steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
    out: Path | None = None,
) -> tuple[Json, Path]:
    """The report, which `dell bench --references` takes, and its folder."""
    held = [game.name for game in read_meta(dataset).games if known_game(game.name)] if dataset else []
    names = find_games(games) or held
    if not names:
        raise DellError("Name the games to calibrate, or a --dataset that holds some of the emulator's.")
    setup = set_up(
        method="e2e",
        preset=preset,
        learn_steps=learn_steps,
        episodes=episodes,
        device=device,
        threads=threads,
    )
    setup.blueprint.check_room(1, setup.learn_steps)
    config = {
        "games": names,
        "min_episodes": max(EPISODES, episodes or 0),
        "maximum": None if min_only else setup.describe() | {"seed": seed},
    }
    folder = out or workfolder.default_folder("calibrate", config)
    with workfolder.claim(folder, "calibrate", config):
        found = {game: workfolder.once(folder, game, partial(_measure, game, setup, config)) for game in names}
        content = {"games": found, "config": config, "provenance": provenance(device=setup.device)}
        report = files.write_document(folder / workfolder.REPORT, "references", content)
    if dataset:
        with editing(dataset) as meta:
            for game in set(names) & set(held):
                entry = meta.entry(game)
                entry.min_reward = found[game]["min_reward"]
                entry.max_reward = entry.max_reward if min_only else found[game]["max_reward"]
    return report, folder


def _measure(game: str, setup: Setup, config: Json) -> Json:
    log.info("Calibrating %s.", game)
    reference = measure_minimum(game, setup.threads, config["min_episodes"])
    if config["maximum"]:
        reference.max_reward = fmean(learn_alone(game, setup, config["maximum"]["seed"])["scores"])
        reference.max_source = f"ppo-e2e, {setup.learn_steps:,} steps"
    return reference.model_dump()
