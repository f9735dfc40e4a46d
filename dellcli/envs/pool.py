"""The machines that one process plays."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from dellcli.envs.machine import Cartridge, Machine
from dellcli.envs.rom import Rules
from dellcli.envs.screen import to_frame

MAX_IDLE = 128  # machines that are kept for the next time that their game is played


class Settings(NamedTuple):
    cartridge: Cartridge
    rules: Rules
    max_steps: int
    full_screen: bool


class MachinePool:
    """Lends machines in groups, each under a key. A process has one, which is `POOL`."""

    def __init__(self) -> None:
        self.groups: dict[Hashable, tuple[Settings, list[Machine]]] = {}
        self.idle: list[Machine] = []  # oldest first

    def open(self, key: Hashable, settings: Settings, size: int) -> None:
        machines = [each for each in self.idle if each.cartridge == settings.cartridge][:size]
        self.idle = [each for each in self.idle if each not in machines]
        machines += [Machine(settings.cartridge) for _ in range(size - len(machines))]
        for machine in machines:
            machine.seed(0, settings.rules)
        self.groups[key] = settings, machines

    def reset(self, key: Hashable, seeds: list[int | None], due: list[bool]) -> list[tuple]:
        """Each machine's screen and lives."""
        settings, machines = self.groups[key]
        for machine, seed, is_due in zip(machines, seeds, due, strict=True):
            if is_due:
                if seed is not None:
                    machine.seed(seed, settings.rules)
                machine.reset()
        return [(_screen(machine, settings), machine.ale.lives()) for machine in machines]

    def step(self, key: Hashable, actions: list[int]) -> list[tuple]:
        """As `reset`, and then the reward, whether the game or the time ran out, and if so the last screen."""
        settings, machines = self.groups[key]
        rows = []
        for machine, action in zip(machines, actions, strict=True):
            reward, over = machine.step(action)
            cut = not over and machine.steps >= settings.max_steps
            final = None
            if over or cut:
                final = _screen(machine, settings)
                machine.reset()
            rows.append((_screen(machine, settings), machine.ale.lives(), reward, over, cut, final))
        return rows

    def close(self, key: Hashable) -> None:
        self.idle = (self.idle + self.groups.pop(key)[1])[-MAX_IDLE:]


POOL = MachinePool()


def _screen(machine: Machine, settings: Settings) -> np.ndarray:
    return machine.screen if settings.full_screen else to_frame(machine.screen)
