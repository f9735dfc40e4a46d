"""One stored policy as an actor, without torch or the emulator."""

import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from dellcli.config import AgentConfig, ComponentConfig
from dellcli.errors import DellError, suggest, validate
from dellcli.registry.catalogue import catalogue
from dellcli.rl.player.lookahead import LOOK_AHEAD
from dellcli.rl.player.player import CALIBRATION, Player, check_network
from dellcli.storage import manifest


def load_player(folder: Path | str, game: str | int, *, seed: int = 0) -> Player:
    """The policy for `game`, which is a label or a task's number. It does not recognise games."""
    folder = manifest.agent_folder(Path(folder))
    content, groups = manifest.read(folder, "agent", _arrays)
    make = player_maker(validate(AgentConfig, content["system"], folder))
    for group, name, home, its_name, *_ in content.get("shared", []):
        groups[group][name] = groups[home][its_name]
    return make(groups[f"policy-{_task(content['tasks'], game)}"], seed)


def player_maker(system: AgentConfig) -> Callable[[dict[str, np.ndarray], int], Player]:
    """Makes players from a stored policy and a seed, through the `player` entries of the registry."""
    learner, network = system.learner, system.network
    if not (system.agent.name == "modular" and learner and learner.name == "replay"):
        raise DellError(f"The method '{system.method}' plays through torch. Use `load_agent`.")
    if learner.options["view"] not in ("auto", "plain"):
        raise DellError(f"The view '{learner.options['view']}' plays through torch. Use `load_agent`.")
    assert system.encoder and network
    stream = _without_torch(system.encoder)
    fast_pass = _without_torch(network)

    def make(policy: dict[str, np.ndarray], seed: int) -> Player:
        check_network(policy, network.name, fast_pass.version)
        calibration = {name.removeprefix(CALIBRATION): policy[name] for name in policy if name.startswith(CALIBRATION)}
        return Player(
            policy, stream(calibration, LOOK_AHEAD in policy), fast_pass(policy), learner.options["repeat"], seed
        )

    return make


def _arrays(data: bytes) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load(data)
    except KeyError as error:
        raise DellError(f"The agent holds tensors of type {error}, which need torch. Use `load_agent`.") from None


def _without_torch(config: ComponentConfig) -> Any:
    if not (target := catalogue().component(config.kind, config.name).entry.player):
        raise DellError(f"The {config.kind} '{config.name}' plays through torch. Use `load_agent`.")
    return pkgutil.resolve_name(target)


def _task(labels: dict[str, Any], game: str | int) -> str:
    tasks = {label["game"]: task for task, label in labels.items()} | {task: task for task in labels}
    if str(game) not in tasks:
        raise DellError(f"The agent has no policy for '{game}'.{suggest(str(game), tasks)}")
    return tasks[str(game)]
