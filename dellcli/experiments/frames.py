"""Frames on which to test a mapper. Support and queries never share an episode."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from dellcli.agent.saved import SavedAgent
from dellcli.dataset.folder import write_array
from dellcli.envs.installed import cache_name
from dellcli.envs.play import OPENING_STEPS, watch
from dellcli.envs.screen import spread, to_frames
from dellcli.rl.recognising import QUERY_FRAMES
from dellcli.runtime import compute
from dellcli.runtime.seeds import derive
from dellcli.storage import files, store

SUPPORT_ENVS, SUPPORT_STEPS, SUPPORT_FRAMES = 2, 800, 160
SESSIONS = 6
TRAINED_ENVS, TRAINED_STEPS, TRAINED_FRAMES = 2, 1500, 96


def support_frames(game: str, threads: int) -> np.ndarray:
    """uint8 (SUPPORT_FRAMES, 84, 84) of random play, for a selector to choose from."""

    def record() -> np.ndarray:
        seen = watch(game, SUPPORT_STEPS, derive(0, "support", game), envs=SUPPORT_ENVS, threads=threads)
        return _exactly(np.concatenate(seen), SUPPORT_FRAMES)

    return _cached(f"{cache_name(game)}-support", record)


def session_frames(game: str, threads: int) -> np.ndarray:
    """uint8 (SESSIONS, QUERY_FRAMES, 84, 84): what the agent would look at in that many sessions."""

    def record() -> np.ndarray:
        seen = watch(game, OPENING_STEPS, derive(0, "sessions", game), envs=SESSIONS, threads=threads)
        return np.stack([_exactly(opening, QUERY_FRAMES) for opening in seen])

    return _cached(f"{cache_name(game)}-sessions", record)


def trained_frames(folders: Sequence[Path], threads: int) -> Iterator[tuple[str, np.ndarray]]:
    """For each game that the agents know, frames of its policy's play."""
    for folder in folders:
        several = sorted(path.parent for path in folder.glob(f"agents/*/{store.MANIFEST}"))
        for saved in map(SavedAgent.load, several or [folder]):
            for task, label in saved.manifest.tasks.items():
                seed = derive(0, "trained", label.game)
                with compute.seeded(seed), compute.torch_threads(1):
                    actor, full_screen = saved.agent.actor(task, seed), saved.agent.full_screen
                    seen = watch(label.game, TRAINED_STEPS, seed, actor, TRAINED_ENVS, threads, full_screen)
                yield label.game, to_frames(_exactly(np.concatenate(seen), TRAINED_FRAMES))


def _exactly(frames: np.ndarray, count: int) -> np.ndarray:
    return np.resize(spread(frames, count), (count, *frames.shape[1:]))


def _cached(name: str, record: Callable[[], np.ndarray]) -> np.ndarray:
    path = files.cache_folder() / "frames" / f"{name}.npy"
    if not path.exists():
        write_array(path, record())
    return np.load(path)
