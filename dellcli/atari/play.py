"""Playing whole episodes, and the actors that need no learning."""

from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np

from dellcli.atari.emulator import ACTIONS, MAX_FRAMES, Emulator
from dellcli.seeds import derive

Actor = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Frames, uint8 (N, 84, 84), and a bool (N,) mask of new episodes -> joystick actions, int (N,)."""

# More environments cost more to load, and more of them idle while the longest episode ends.
SCORING_ENVS = 8
BLANK_CONTRAST = 8


def random_actor(seed: int, actions: Sequence[int] = range(ACTIONS)) -> Actor:
    rng, choices = np.random.default_rng(seed), np.array(actions)
    return lambda frames, reset: rng.choice(choices, len(frames))


def holding_actor(action: int) -> Actor:
    return lambda frames, reset: np.full(len(frames), action)


def play(
    game: str, actor: Actor, episodes: int, seed: int, threads: int = 1, max_frames: int = MAX_FRAMES
) -> list[float]:
    """Raw scores of whole episodes.

    Each environment has a fixed quota, since taking the first episodes to finish would favour short ones.
    """
    envs = min(episodes, SCORING_ENVS)
    quota = [len(range(n, episodes, envs)) for n in range(envs)]
    scores: list[list[float]] = [[] for _ in range(envs)]
    running, reset = np.zeros(envs), np.ones(envs, bool)
    with closing(Emulator(game, envs, threads, max_frames)) as env:
        frames, _ = env.reset(seed=seed)
        while any(len(done) < due for done, due in zip(scores, quota, strict=True)):
            frames, rewards, terminated, truncated, _ = env.step(actor(frames, reset))
            running += rewards
            reset = terminated | truncated
            for n in np.flatnonzero(reset):
                scores[n].append(float(running[n]))
                running[n] = 0
    return [score for done, due in zip(scores, quota, strict=True) for score in done[:due]]


def watch(game: str, steps: int, seed: int, actor: Actor | None = None, envs: int = 1, threads: int = 1) -> np.ndarray:
    """The frames of a new game's first steps, uint8 (envs, steps, 84, 84). Play is random by default."""
    actor = actor or random_actor(derive(seed, "actions"))
    seen, reset = [], np.ones(envs, bool)
    with closing(Emulator(game, envs, threads)) as env:
        frames, _ = env.reset(seed=seed)
        for _ in range(steps):
            frames, _, terminated, truncated, _ = env.step(actor(frames, reset))
            reset = terminated | truncated
            seen.append(frames)
    return np.stack(seen, axis=1)


def spread(frames: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the frames, evenly spaced. Blank ones show no game, so they go unless all are."""
    shown = np.flatnonzero(np.ptp(frames[:, ::2, ::2].reshape(len(frames), -1), axis=1) > BLANK_CONTRAST)
    pool = shown if len(shown) else np.arange(len(frames))
    return frames[pool[np.linspace(0, len(pool) - 1, min(count, len(pool))).round().astype(int)]]
