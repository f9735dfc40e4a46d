"""Copies of an Atari game as a vector environment, shared among the cores."""

import copy
import os
from itertools import count
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv

from dellcli.envs.environment import EnvRequest
from dellcli.envs.machine import Cartridge
from dellcli.envs.pool import Settings
from dellcli.envs.rom import RULES, facts
from dellcli.envs.screen import SIZE
from dellcli.envs.workers import LOCAL, Worker, workers

_keys = count()


class Emulator(VectorEnv):
    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(self, cartridge: Cartridge, request: EnvRequest) -> None:
        self.num_envs = request.num_envs
        shape = facts(cartridge.rom).screen if request.full_screen else (SIZE, SIZE)
        self.single_observation_space = Box(0, 255, shape, np.uint8)
        self._key = os.getpid(), next(_keys)  # a worker lends to its own jobs too, from the same pool
        chosen = workers(max(request.threads, request.shared_threads))[: request.threads]
        numbers = np.array_split(np.arange(self.num_envs), len(chosen))
        self.envs_of = {worker: envs.tolist() for worker, envs in zip(chosen, numbers, strict=True)}
        rules = RULES[request.protocol]._replace(delay=request.delay)
        settings = Settings(cartridge, rules, request.max_steps, request.full_screen)
        self._tickets: list[Any] = []  # of the order that is under way, one for each worker
        for worker, envs in self.envs_of.items():
            worker.load += len(envs)
            self._tickets.append(worker.send("open", self._key, settings, len(envs)))

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        due = np.array((options or {}).get("reset_mask", [True] * self.num_envs))
        self._send("reset", np.array(seed or [None] * self.num_envs), due)
        screens, lives = self._columns()
        return np.stack(screens), {"lives": np.array(lives)}

    def send(self, actions: np.ndarray) -> None:
        self._send("step", actions)

    def recv(self) -> tuple:
        screens, lives, *outcome, final = self._columns()
        return np.array(screens), *map(np.array, outcome), {"lives": np.array(lives), "final_obs": final}

    def part_in(self, worker: Worker) -> "Emulator":
        """A worker's machines, as that worker sees them. They stay lent to this environment, which returns them."""
        self._results()
        part = copy.copy(self)
        part.num_envs = len(self.envs_of[worker])
        part.envs_of = {LOCAL: list(range(part.num_envs))}
        part.closed = True
        return part

    def close_extras(self, **kwargs: Any) -> None:
        for worker, envs in self.envs_of.items():
            worker.load -= len(envs)
            if not worker.broken:
                worker.recv(worker.send("close", self._key))

    def _send(self, order: str, *columns: np.ndarray) -> None:
        self._results()
        for worker, envs in self.envs_of.items():
            self._tickets.append(worker.send(order, self._key, *(column[envs].tolist() for column in columns)))

    def _results(self) -> list[Any]:
        tickets = self._tickets
        self._tickets = []
        return [worker.recv(ticket) for worker, ticket in zip(self.envs_of, tickets, strict=False)]

    def _columns(self) -> list[tuple]:
        return list(zip(*(row for rows in self._results() for row in rows), strict=True))
