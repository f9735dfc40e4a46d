"""The arguments that choose an agent and its budget, shared by all that teach one."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dellcli import compute, cores
from dellcli.agent.blueprint import Blueprint, draw_up
from dellcli.agent.system import DEFAULT_METHOD
from dellcli.errors import DellError
from dellcli.files import Json

MAX_EPISODES = 10_000


@dataclass(frozen=True)
class Setup:
    blueprint: Blueprint
    learn_steps: int
    episodes: int
    device: str
    threads: int

    @property
    def torch_threads(self) -> int:
        """Small networks run best on one thread, which leaves the cores to the emulator."""
        return self.threads if self.blueprint.heavy else 1

    def describe(self) -> Json:
        budgets = {"learn_steps": self.learn_steps, "episodes": self.episodes}
        return self.blueprint.describe() | budgets | {"device": self.device, "threads": self.threads}


def set_up(
    *,
    method: str | None = None,
    encoder: str | None = None,
    mapper: str | None = None,
    selector: str | None = None,
    learner: str | None = None,
    pretrained: Path | str | None = None,
    settings: Mapping[str, Any] | None = None,
    preset: str = "default",
    **budget: Any,
) -> Setup:
    names = {"encoder": encoder, "mapper": mapper, "selector": selector, "learner": learner}
    blueprint = draw_up(method or DEFAULT_METHOD, names, settings, Path(pretrained) if pretrained else None, preset)
    return with_budget(blueprint, **budget)


def with_budget(
    blueprint: Blueprint,
    *,
    learn_steps: int | None = None,
    episodes: int | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Setup:
    episodes = blueprint.preset.episodes if episodes is None else episodes
    if not 1 <= episodes <= MAX_EPISODES:
        raise DellError(f"--episodes must be from 1 to {MAX_EPISODES:,}.")
    return Setup(
        blueprint,
        blueprint.preset.learn_steps if learn_steps is None else learn_steps,
        episodes,
        compute.choose_device(device, heavy=blueprint.heavy),
        cores.choose_threads(threads),
    )
