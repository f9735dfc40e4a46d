"""Playing whole episodes, and the actors that need no learning."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Protocol, runtime_checkable

import numpy as np

from dellcli.envs.capture import Capture
from dellcli.envs.environment import ACTIONS, MAX_FRAMES
from dellcli.envs.installed import locate
from dellcli.envs.vector import GameEnv, checked_actions
from dellcli.envs.workers import run_jobs
from dellcli.runtime.seeds import derive

Actor = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Frames, uint8 (N, H, W), and a bool (N,) mask of new episodes -> joystick actions, int (N,)."""

SCORING_ENVS = 16
OPENING_STEPS = 200  # of random play, from which an agent identifies a game


@runtime_checkable
class Divisible(Protocol):
    """An actor that is as quick on single frames as on a batch, and so can play whole episodes on each core."""

    def divide(self, count: int) -> Sequence[Actor]:
        """An actor that can be pickled for each of `count` environments. Together they act just as this one would."""


def random_actor(seed: int, actions: Sequence[int] = range(ACTIONS)) -> Actor:
    rng, choices = np.random.default_rng(seed), np.array(actions)
    return lambda frames, reset: rng.choice(choices, len(frames))


def holding_actor(action: int) -> Actor:
    return lambda frames, reset: np.full(len(frames), action)


def play(
    game: str,
    actor: Actor,
    episodes: int,
    seed: int,
    threads: int = 1,
    max_frames: int = MAX_FRAMES,
    full_screen: bool = False,
    advance: Callable[[int], None] | None = None,
    protocol: str = "dell",
    capture: Capture | None = None,
    delay: int = 0,
) -> list[float]:
    """Raw scores of whole episodes. `advance` is told how many steps they took.

    Each environment has a fixed quota, since taking the first episodes to finish would favour short ones.
    """
    count = min(episodes, SCORING_ENVS)
    quotas = [len(range(n, episodes, count)) for n in range(count)]
    seeds = [derive(seed, n) for n in range(count)]
    cores = min(threads, count)
    located = locate(game)  # here, so that no worker has to load the plugins
    make = partial(GameEnv, located, 1, 1, max_frames, full_screen, protocol, capture, delay=delay)
    if count > 1 and isinstance(actor, Divisible) and located.owner == "atari":  # a plugin's may not pickle
        parts = zip(actor.divide(count), seeds, quotas, strict=True)
        results = run_jobs([partial(_play, make, part, [seed], [quota]) for part, seed, quota in parts], cores)
    else:
        results = [_play(partial(make, shared_threads=cores), actor, seeds, quotas)]
    if advance:
        advance(sum(steps for _, steps in results))
    return [score for scores, _ in results for score in scores]


def _play(make: Callable[[], GameEnv], actor: Actor, seeds: list[int], quotas: list[int]) -> tuple[list[float], int]:
    """The scores and the steps of an environment for each seed. One that has met its quota is stepped no further."""
    count = len(seeds)
    scores: list[list[float]] = [[] for _ in seeds]
    running = np.zeros(count)
    reset = np.ones(count, bool)
    steps = 0
    with ExitStack() as stack:
        envs = [stack.enter_context(closing(make())) for _ in seeds]
        frames = np.concatenate([env.reset(seed=seed)[0] for env, seed in zip(envs, seeds, strict=True)])
        while busy := [n for n in range(count) if len(scores[n]) < quotas[n]]:
            actions = checked_actions(actor(frames.copy(), reset.copy()), count)
            steps += len(busy)
            for n in busy:
                envs[n].send(actions[n : n + 1])
            for n in busy:
                seen, reward, terminated, truncated, _ = envs[n].receive()
                frames[n] = seen[0]
                reset[n] = terminated[0] or truncated[0]
                running[n] += reward[0]
                if reset[n]:
                    scores[n].append(float(running[n]))
                    running[n] = 0
    return [score for done in scores for score in done], steps


def watch(
    game: str,
    steps: int,
    seed: int,
    actor: Actor | None = None,
    envs: int = 1,
    threads: int = 1,
    full_screen: bool = False,
    capture: Capture | None = None,
) -> np.ndarray:
    """The frames of a new game's first steps, uint8 (envs, steps, H, W). Play is random by default."""
    actor = actor or random_actor(derive(seed, "actions"))
    seen, reset = [], np.ones(envs, bool)
    with closing(GameEnv(game, envs, threads, full_screen=full_screen, capture=capture)) as env:
        frames, _ = env.reset(seed=seed)
        for _ in range(steps):
            frames, _, terminated, truncated, _ = env.step(actor(frames, reset))
            reset = terminated | truncated
            seen.append(frames)
    return np.stack(seen, axis=1)


def watch_opening(game: str, seed: int, full_screen: bool = False, capture: Capture | None = None) -> np.ndarray:
    """uint8 (OPENING_STEPS, H, W)."""
    return watch(game, OPENING_STEPS, seed, full_screen=full_screen, capture=capture)[0]
