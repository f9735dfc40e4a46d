"""Copies of one game as agents get them, whichever environment runs it."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from dellcli.envs.capture import Capture
from dellcli.envs.emulator import Emulator
from dellcli.envs.environment import ACTIONS, FRAME_SKIP, MAX_FRAMES, EnvRequest
from dellcli.envs.installed import Located, locate
from dellcli.envs.screen import SIZE, to_frames
from dellcli.envs.step import LateActions
from dellcli.envs.workers import Worker
from dellcli.errors import DellError
from dellcli.runtime.seeds import derive

Step = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]

JOYSTICK = frozenset(range(ACTIONS))


def checked_actions(actions: Any, count: int) -> np.ndarray:
    """The emulator hangs on an action that it does not have."""
    actions = np.asarray(actions)
    if actions.shape != (count,) or actions.dtype.kind not in "iu" or not JOYSTICK.issuperset(actions.tolist()):
        raise DellError(f"Expected {count} whole-number actions from 0 to 17, got {actions}.")
    return actions


def _capture_rngs(seed: int | None, count: int) -> list[np.random.Generator]:
    """One for each environment, so that none depends on which others are stepped with it."""
    first = np.random.default_rng(seed)
    return [first, *first.spawn(count - 1)]


class GameEnv(VectorEnv):
    """Observations are grey uint8 (N, H, W), rewards are raw points, and `info` has `lives`.

    An environment that ends is reset in the same step, so that step's frame opens the next episode. The last frame
    of the old one is then in `info["final_obs"]`. With a `capture`, every frame is seen through it.
    """

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(
        self,
        game: str | Located,
        num_envs: int,
        threads: int = 1,
        max_frames: int = MAX_FRAMES,
        full_screen: bool = False,
        protocol: str = "dell",
        capture: Capture | None = None,
        shared_threads: int = 1,
        copies: VectorEnv | None = None,
        delay: int = 0,
    ) -> None:
        """`copies` are given only if they are running already. Actions are `delay` frames late."""
        self._located = locate(game) if isinstance(game, str) else game
        _, environment, found = self._located
        request = EnvRequest(
            game=found,
            num_envs=num_envs,
            threads=min(threads, num_envs),
            max_steps=max_frames // FRAME_SKIP,
            full_screen=full_screen or capture is not None,
            protocol=protocol,
            shared_threads=shared_threads,
            delay=delay,
        )
        self._late_steps = 0 if environment.has_frames else delay // FRAME_SKIP
        self._late = [LateActions(self._late_steps) for _ in range(num_envs)]
        self._game = found.name
        self._copies: Any = copies or environment.make(request)
        self._overlaps = hasattr(self._copies, "send")
        self._full_screen = full_screen
        self._capture = capture
        self._rngs = _capture_rngs(None, num_envs)  # a seeded reset replaces them
        self.num_envs = num_envs
        shape: Any = (SIZE, SIZE)
        if full_screen:
            shape = capture.shape if capture else self._copies.single_observation_space.shape
        self.single_observation_space, self.single_action_space = Box(0, 255, shape, np.uint8), Discrete(ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        # Given one number, a vector environment would use seed, seed + 1, ..., which neighbouring seeds share.
        seeds = None if seed is None else [derive(int(seed), n) for n in range(self.num_envs)]
        mask = (options or {}).get("reset_mask")
        if mask is not None and (np.shape(mask) != (self.num_envs,) or not np.any(mask)):
            raise DellError(f"reset_mask must have {self.num_envs} values, of which at least one is true.")
        options = None if mask is None else {"reset_mask": np.array(mask, bool)}
        frames, info = self._copies.reset(seed=seeds, options=options)
        self._drop_late_actions(np.ones(self.num_envs, bool) if mask is None else mask)
        if seed is not None:
            self._rngs = _capture_rngs(derive(int(seed), "capture"), self.num_envs)
        return self._shown(self._checked_frames(frames, self.num_envs), self._rngs), self._info(info)

    def step(self, actions: Any) -> Step:
        self.send(actions)
        return self.receive()

    def send(self, actions: Any) -> None:
        """Start a step, if the environment can take one in the background."""
        self._actions = checked_actions(actions, self.num_envs)
        if self._late_steps:
            self._actions = np.array([late(action) for late, action in zip(self._late, self._actions, strict=True)])
        if self._overlaps:
            self._copies.send(self._actions)

    def receive(self) -> Step:
        step = self._copies.recv() if self._overlaps else self._copies.step(self._actions)
        frames, rewards, terminated, truncated, given = step
        frames = self._checked_frames(frames, self.num_envs)
        rewards = self._checked_numbers(rewards, "reward").astype(np.float64)
        terminated = self._checked_numbers(terminated, "`terminated`").astype(bool)
        truncated = self._checked_numbers(truncated, "`truncated`").astype(bool)
        info, ended = self._info(given), terminated | truncated
        if ended.any():
            self._drop_late_actions(ended)
            if "final_obs" not in given:
                raise DellError(f"{self._game} must reset in the step that ends an episode, and give `final_obs`.")
            info |= {"final_obs": np.full(self.num_envs, None), "_final_obs": ended}
            info |= {"final_info": {}, "_final_info": ended.copy()}
            for n in np.flatnonzero(ended):
                final = self._checked_frames([given["final_obs"][n]], 1)
                info["final_obs"][n] = self._shown(final, [self._rngs[n]])[0].copy()
        return self._shown(frames, self._rngs), rewards, terminated, truncated, info

    @property
    def workers(self) -> dict[Worker, list[int]]:
        """The environments that each worker holds. A plugin's game is in none."""
        return self._copies.envs_of if type(self._copies) is Emulator else {}

    def part_in(self, worker: Worker) -> "GameEnv":
        """The environments that a worker holds, to be sent to it and played there."""
        envs = self.workers[worker]
        copies = self._copies.part_in(worker)
        part = GameEnv(self._located, len(envs), full_screen=self._full_screen, capture=self._capture, copies=copies)
        part._rngs = [self._rngs[env] for env in envs]
        return part

    def _drop_late_actions(self, opening: np.ndarray) -> None:
        for n in np.flatnonzero(opening):
            self._late[n] = LateActions(self._late_steps)

    def _shown(self, frames: np.ndarray, rngs: list[np.random.Generator]) -> np.ndarray:
        if self._capture:
            frames = np.stack(list(map(self._capture, frames, rngs)))
        return frames if self._full_screen else to_frames(frames)

    def _checked_frames(self, given: Any, count: int) -> np.ndarray:
        frames = np.asarray(given)
        if frames.dtype != np.uint8 or frames.ndim != 3 or len(frames) != count or not frames.size:
            found = f"{frames.dtype} {frames.shape}"
            raise DellError(f"The frames of {self._game} must be grey uint8 ({count}, H, W), and are {found}.")
        return frames

    def _checked_numbers(self, given: Any, what: str) -> np.ndarray:
        values = np.asarray(given)
        is_finite = values.dtype.kind in "biu" or values.dtype.kind == "f" and np.isfinite(values).all()
        if values.shape != (self.num_envs,) or not is_finite:
            raise DellError(f"The {what} of {self._game} must be a finite number for each copy, and is {values}.")
        return values

    def _info(self, given: dict[str, Any]) -> dict[str, Any]:
        lives = self._checked_numbers(given.get("lives", np.zeros(self.num_envs, np.int32)), "count of lives")
        return {"lives": lives, "_lives": np.ones(self.num_envs, bool)}

    def close_extras(self, **kwargs: Any) -> None:
        self._copies.close()


class NextStepReset(VectorWrapper):
    """A lesson's environment with gymnasium's usual resets, which its observation wrappers insist on.

    The step that ends an episode shows its last frame. The next ignores that environment's action and shows the new
    episode. It plays action 0 there, and so counts against the budget.
    """

    def __init__(self, env: VectorEnv) -> None:
        super().__init__(env)
        self.metadata = env.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self._ended, self._owed = np.zeros(self.num_envs, bool), np.zeros(self.num_envs)

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        mask = (options or {}).get("reset_mask", ...)
        self._ended[mask], self._owed[mask] = False, 0
        return self.env.reset(seed=seed, options=options)

    def step(self, actions: Any) -> Any:
        opening = self._ended
        frames, rewards, terminated, truncated, info = self.env.step(np.where(opening, 0, actions))
        rewards, self._owed = np.where(opening, 0, rewards + self._owed), np.where(opening, rewards, 0)
        terminated, truncated = terminated & ~opening, truncated & ~opening
        self._ended = terminated | truncated
        for n in np.flatnonzero(self._ended):
            frames[n] = info["final_obs"][n]
        return frames, rewards, terminated, truncated, {key: info[key] for key in info if "final_" not in key}
