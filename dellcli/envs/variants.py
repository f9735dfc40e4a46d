"""The emulator for modes and difficulties, which ale-py's vector environment cannot set.

`ALEInterface` can, but it holds Python's lock while it plays. So each further core gets a process of its own.
"""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ale_py import ALEInterface
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv

from dellcli.envs.environment import FRAME_SKIP, EnvRequest
from dellcli.envs.rom import RULES, Rules, action_indices, facts, rom_path
from dellcli.envs.score import ScoreCounter
from dellcli.runtime.worker import Worker


class Settings(NamedTuple):
    rom: Path
    mode: int
    difficulty: int
    max_steps: int
    rules: Rules


class Machine:
    """One copy of the game, which steps as the vector environment does."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.ale = settings, ALEInterface()
        self.ale.setFloat("repeat_action_probability", settings.rules.sticky_actions)
        self.loaded = False

    def reset(self, seed: int | None, due: bool = True) -> tuple[np.ndarray, int]:
        if due:
            if seed is not None or not self.loaded:
                self._load(seed or 0)
            self.ale.reset_game()
            for _ in range(self.rng.integers(max(self.settings.rules.noops, 1))):
                self.ale.act(self.actions[0])
            self.steps, self.screen = 0, self.ale.getScreenGrayscale()
        return self.screen, self.ale.lives()

    def _load(self, seed: int) -> None:
        self.ale.setInt("random_seed", seed)
        self.ale.loadROM(self.settings.rom)
        self.ale.setMode(self.settings.mode)
        if self.settings.difficulty:
            self.ale.setDifficulty(self.settings.difficulty)
        legal = self.ale.getLegalActionSet()
        self.actions = [legal[index] for index in action_indices(len(legal))]
        self.rng, self.loaded = np.random.default_rng(seed), True

    def step(self, action: int) -> tuple:
        """The screen, lives, reward, whether the game or the time ran out, and if so the episode's last screen."""
        ale, reward, screens = self.ale, 0, []
        for frame in range(FRAME_SKIP):
            reward += ale.act(self.actions[action])
            if (over := ale.game_over()) or frame >= FRAME_SKIP - 2:  # many games draw sprites on alternate frames
                screens.append(ale.getScreenGrayscale())
            if over:
                break
        self.steps, self.screen = self.steps + 1, np.maximum(screens[0], screens[-1])
        cut = not over and self.steps >= self.settings.max_steps
        final = self.screen if over or cut else None
        return *self.reset(None, over or cut), reward, over, cut, final


class Group:
    """Some machines that one process plays. They are built where they are first used."""

    def __init__(self, settings: Settings, count: int) -> None:
        self.settings = settings
        self.count = count

    @cached_property
    def machines(self) -> list[Machine]:
        return [Machine(self.settings) for _ in range(self.count)]

    def __call__(self, method: str, arguments: list[tuple]) -> list[tuple]:
        return [getattr(machine, method)(*each) for machine, each in zip(self.machines, arguments, strict=True)]


class Deferred:
    """A group in this process, with the methods of a worker. It does its work when the result is asked for."""

    def __init__(self, group: Group) -> None:
        self.group = group

    def send(self, *order: Any) -> None:
        self.order = order

    def recv(self) -> list[tuple]:
        return self.group(*self.order)

    def close(self) -> None:
        self.group.machines = []


class VariantEmulator(VectorEnv):
    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(self, rom: str, mode: int, difficulty: int, request: EnvRequest) -> None:
        settings = Settings(rom_path(rom), mode, difficulty, request.max_steps, RULES[request.protocol])
        self.num_envs = request.num_envs
        self._shares = np.array_split(np.arange(request.num_envs), request.threads)
        own, *others = (Group(settings, len(share)) for share in self._shares)
        # This process plays the first share itself, while it would otherwise wait.
        self._groups: list[Deferred | Worker] = [Deferred(own), *map(Worker, others)]
        self._counter = ScoreCounter(self.num_envs)
        self.single_observation_space = Box(0, 255, facts(rom).screen, np.uint8)

    def _send(self, method: str, arguments: list[tuple]) -> None:
        for group, share in zip(self._groups, self._shares, strict=True):
            group.send(method, [arguments[n] for n in share])

    def _columns(self) -> list[tuple]:
        return list(zip(*(row for group in self._groups for row in group.recv()), strict=True))

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        due = (options or {}).get("reset_mask", [True] * self.num_envs)
        self._send("reset", list(zip(seed or [None] * self.num_envs, due, strict=True)))
        screens, lives = self._columns()
        self._counter.reset(np.array(due))
        return np.stack(screens), {"lives": np.array(lives)}

    def send(self, actions: np.ndarray) -> None:
        self._send("step", [(action,) for action in actions.tolist()])

    def recv(self) -> tuple:
        screens, lives, *outcome, final = self._columns()
        rewards, terminated, truncated = map(np.array, outcome)
        points = self._counter.points(rewards, terminated | truncated)
        return np.stack(screens), points, terminated, truncated, {"lives": np.array(lives), "final_obs": final}

    def close_extras(self, **kwargs: Any) -> None:
        for group in self._groups:
            group.close()
