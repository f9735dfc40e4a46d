"""Recording datasets from the emulator."""

import logging
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from dellcli.dataset.folder import (
    META,
    ClipEntry,
    Dataset,
    GameEntry,
    array_path,
    delete_clip,
    editing,
    forks_path,
    read_meta,
    write_array,
    write_forks,
)
from dellcli.envs.console import FPS
from dellcli.envs.forks import forkable, play_forked
from dellcli.envs.games import pretraining_games
from dellcli.envs.installed import game_actions, is_exact_name
from dellcli.envs.vector import GameEnv
from dellcli.errors import DellError
from dellcli.runtime.progress import progress_bar
from dellcli.runtime.seeds import derive
from dellcli.storage import files

log = logging.getLogger(__name__)

ENVS = 6
# Each environment has its own chance of changing action: jitter looks like a session's opening, and long
# holds travel further into the game.
CHANGE_ACTION = np.geomspace(1, 1 / 16, ENVS)


def record(out: Path, games: Sequence[str], frames: int, seed: int = 0, threads: int = 1, forks: bool = False) -> None:
    """Hold about `frames` frames of random play for each game, from this seed.

    One seed always plays alike, so a longer recording replaces a shorter one, and a shorter one adds nothing.
    With `forks`, each game also gets a recording of forked play.
    """
    for name in games if forks else ():
        forkable(name)
    batch = f"ale-{seed}-{frames}"

    def from_this_seed(game: GameEntry) -> list[ClipEntry]:
        return [clip for clip in game.clips if clip.name.startswith(f"ale-{seed}-")]

    with editing(out) as meta:
        entries = [meta.entry(game) for game in games]
        for name, entry in zip(games, entries, strict=True):
            if entry.name != name and is_exact_name(entry.name):
                raise DellError(f"A dataset cannot tell {name} from {entry.name}. Record them into two folders.")
    with progress_bar("Recording", len(games)) as advance:
        for name, entry in zip(games, entries, strict=True):
            if sum(clip.frames for clip in from_this_seed(entry)) < frames:
                clips = _record_game(out, name, entry, batch, frames, derive(seed, "record", entry.name), threads)
                with editing(out) as meta:
                    game = meta.entry(entry.name)
                    old = from_this_seed(game)
                    game.clips = [clip for clip in game.clips if clip not in old] + clips
                for clip in old:
                    if clip not in clips:
                        delete_clip(out, game, clip)
            if forks:
                _record_forks(out, entry, seed)
            advance(1)


def _record_forks(out: Path, game: GameEntry, seed: int) -> None:
    name = f"forks-{seed}"
    if name not in game.forks:
        write_forks(forks_path(out, game, name), play_forked(game.name, derive(seed, "forks", game.name)))
        with editing(out) as meta:
            listed = meta.entry(game.name)
            listed.forks = sorted({*listed.forks, name})


def _record_game(
    out: Path, played: str, game: GameEntry, batch: str, frames: int, seed: int, threads: int
) -> list[ClipEntry]:
    rng, choices = np.random.default_rng(seed), np.array(game_actions(played), np.uint8)
    steps, actions = [], rng.choice(choices, ENVS)
    with closing(GameEnv(played, ENVS, threads)) as env:
        env.reset(seed=seed)
        for _ in range(-(-frames // ENVS)):
            actions = np.where(rng.random(ENVS) < CHANGE_ACTION, rng.choice(choices, ENVS), actions)
            seen, rewards, terminated, truncated, _ = env.step(actions)
            steps.append((seen, rewards > 0, actions, terminated | truncated))
    seen, rewarded, taken, ended = (np.stack(column, axis=1) for column in zip(*steps, strict=True))
    rewarded &= ~ended  # that frame already belongs to the next episode

    clips = []
    for n in range(ENVS):
        for span in np.split(np.arange(len(steps)), np.flatnonzero(ended[n])):
            if len(span):
                name = f"{batch}-{n}-{span[0]}"
                for part, array in {"frames": seen, "rewards": rewarded, "actions": taken}.items():
                    write_array(array_path(out, game, name, part), array[n, span].astype(np.uint8))
                clips.append(
                    ClipEntry(
                        name=name,
                        frames=len(span),
                        fps=FPS,
                        source="emulator",
                        has_rewards=True,
                        has_actions=True,
                    )
                )
    return clips


def default_games(count: int) -> list[str]:
    """`count` of the pretraining games, spread over the table."""
    pool = pretraining_games()
    return [pool[n * len(pool) // count] for n in range(count)]


def default_dataset_folder(games: int, frames: int) -> Path:
    return files.cache_folder() / f"dataset-{games}x{frames}"


def unrecorded_games(games: int, frames: int) -> int:
    """How many games the default dataset still lacks."""
    root = default_dataset_folder(games, frames)
    return games - sum(bool(game.clips) for game in read_meta(root).games) if (root / META).exists() else games


def default_dataset(games: int, frames: int, threads: int, forks: bool = False) -> Dataset:
    """Random play of `games` of the pretraining games, recorded into the cache on first use."""
    root = default_dataset_folder(games, frames)
    log.info("Using the default dataset in %s. Games that it lacks are recorded first.", root)
    record(root, default_games(games), frames, threads=threads, forks=forks)
    return Dataset.open(root)
