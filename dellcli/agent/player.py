"""One stored policy as an actor, without torch or the emulator."""

import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from dellcli.agent.labels import History, Label, name_holders
from dellcli.config import AgentConfig, ComponentConfig
from dellcli.errors import DellError, suggest, validate
from dellcli.registry.catalogue import catalogue
from dellcli.rl.player.player import Player
from dellcli.storage import manifest

ArrayGroups = dict[str, dict[str, np.ndarray]]


def load_player(folder: Path | str, game: str | int, *, seed: int = 0) -> Player:
    """Return one stored policy as an actor, without importing torch.

    `game` is a label or a task's number. The actor does not recognise games.
    """
    folder = manifest.agent_folder(Path(folder))
    content, groups = manifest.read(folder, "agent", _arrays)
    make = player_maker(validate(AgentConfig, content["system"], folder))
    for group, name, home, its_name, *_ in content.get("shared", []):
        groups[group][name] = groups[home][its_name]
    return make(groups, _task(content, game), seed)


def player_maker(system: AgentConfig) -> Callable[[ArrayGroups, int, int], Player]:
    """Makes players from an agent's tensors, a task and a seed, through the `player` entries of the registry."""
    policy_of = _without_torch(system.agent)
    if not (system.learner and system.encoder and system.network):
        raise DellError(f"The method '{system.method}' plays through torch. Use `load_agent`.")
    players, stream, fast_pass = map(_without_torch, (system.learner, system.encoder, system.network))
    make = players(system.learner.options, stream, system.network.name, fast_pass)
    return lambda groups, task, seed: make(policy_of(groups, task), seed)


def own_policy(groups: ArrayGroups, task: int) -> dict[str, np.ndarray]:
    """Stands for the agent `modular` without torch."""
    return groups[f"policy-{task}"]


def _arrays(data: bytes) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load(data)
    except KeyError as error:
        raise DellError(f"The agent holds tensors of type {error}, which need torch. Use `load_agent`.") from None


def _without_torch(config: ComponentConfig) -> Any:
    if not (target := catalogue().component(config.kind, config.name).entry.player):
        raise DellError(f"The {config.kind} '{config.name}' plays through torch. Use `load_agent`.")
    return pkgutil.resolve_name(target)


def _task(content: dict[str, Any], game: str | int) -> int:
    labels = {int(task): Label(**each) for task, each in content["tasks"].items()}
    histories = {int(task): History(**each) for task, each in content.get("histories", {}).items()}
    tasks = name_holders(labels, histories) | {str(task): task for task in labels}
    if str(game) not in tasks:
        raise DellError(f"The agent has no policy for '{game}'.{suggest(str(game), tasks)}")
    return tasks[str(game)]
