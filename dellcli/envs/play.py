"""Playing whole episodes, and the actors that need no learning."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

import numpy as np

from dellcli.envs.capture import Capture
from dellcli.envs.environment import ACTIONS, MAX_FRAMES
from dellcli.envs.vector import GameEnv, checked_actions
from dellcli.runtime.seeds import derive

Actor = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Frames, uint8 (N, H, W), and a bool (N,) mask of new episodes -> joystick actions, int (N,)."""

SCORING_ENVS = 16
OPENING_STEPS = 200  # of random play, from which an agent identifies a game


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
) -> list[float]:
    """Raw scores of whole episodes. `advance` is told of every step.

    Each environment has a fixed quota, since taking the first episodes to finish would favour short ones.
    """
    count = min(episodes, SCORING_ENVS)
    quota = [len(range(n, episodes, count)) for n in range(count)]
    scores: list[list[float]] = [[] for _ in range(count)]
    running, reset = np.zeros(count), np.ones(count, bool)
    cores = min(threads, count)
    ahead = 1 if cores == 1 else 2 * cores  # steps that are under way, so that no core waits for its next
    with ExitStack() as stack:
        # An emulator each, so that one that has met its quota costs nothing while the longest episode ends.
        envs = [
            stack.enter_context(closing(GameEnv(game, 1, 1, max_frames, full_screen, protocol, capture, cores)))
            for _ in range(count)
        ]
        frames = np.concatenate([env.reset(seed=derive(seed, n))[0] for n, env in enumerate(envs)])
        while busy := [n for n in range(count) if len(scores[n]) < quota[n]]:
            actions = checked_actions(actor(frames.copy(), reset.copy()), count)
            if advance:
                advance(len(busy))
            for n in busy[:ahead]:
                envs[n].send(actions[n : n + 1])
            for position, n in enumerate(busy):
                seen, reward, terminated, truncated, _ = envs[n].receive()
                for waiting in busy[position + ahead :][:1]:
                    envs[waiting].send(actions[waiting : waiting + 1])
                frames[n], reset[n] = seen[0], terminated[0] or truncated[0]
                running[n] += reward[0]
                if reset[n]:
                    scores[n].append(float(running[n]))
                    running[n] = 0
    return [score for done in scores for score in done]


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
