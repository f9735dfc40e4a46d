"""What each kind of component promises, as checks that its author can run."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from dellcli.config import KINDS, ComponentConfig
from dellcli.errors import DellError, suggest
from dellcli.interfaces import Agent, Detector, Encoder, Environment, Learner, Mapper, Selector
from dellcli.registry.catalogue import catalogue
from dellcli.registry.components import configure_component
from dellcli.rl import Network, Strategy
from dellcli.runtime import compute
from dellcli.testing import components, learning
from dellcli.testing.common import Faults

CHECKS: dict[str, tuple[type, Callable[[ComponentConfig], Faults]]] = {
    "encoder": (Encoder, components.check_encoder),
    "mapper": (Mapper, components.check_mapper),
    "selector": (Selector, components.check_selector),
    "learner": (Learner, learning.check_learner),
    "network": (Network, learning.check_network),
    "strategy": (Strategy, learning.check_strategy),
    "detector": (Detector, components.check_detector),
    "agent": (Agent, learning.check_agent),
    "environment": (Environment, components.check_environment),
}


def check_component(
    name: str, kind: str | None = None, options: Mapping[str, Any] | None = None, network: str | None = None
) -> list[str]:
    """What is wrong with the installed components of that name. An empty list is a pass.

    `network` names the one on which a strategy is tried.
    """
    kinds = _kinds_of(name, kind)
    checks = dict(CHECKS)
    if network:
        if "strategy" not in kinds:
            raise DellError(f"Only a strategy is checked on a network, and '{name}' is none.")
        catalogue().component("network", network)
        checks["strategy"] = (Strategy, partial(learning.check_strategy, network=network))
    faults = []
    for each in kinds:
        base, check = checks[each]
        component = catalogue().component(each, name)
        try:
            if not issubclass(component.load(), base):
                raise TypeError(f"it is not a subclass of DeLL's {base.__name__}")
            with compute.seeded(0), compute.torch_threads(1):
                for fault in check(configure_component(each, name, dict(options or {}))):
                    faults.append(f"{each} {name}: {fault}")
        except Exception as error:
            faults.append(f"{each} {name}: it raised {type(error).__name__}: {error}")
    return faults


def _kinds_of(name: str, kind: str | None) -> list[str]:
    installed = catalogue().components
    kinds = [each for each in installed if name in installed[each]]
    if not kinds and (method := catalogue().methods.get(name)):
        parts = [f"the {each} '{part}'" for each in KINDS if (part := getattr(method, each))]
        parts += [f"the strategy '{each}'" for each in method.strategies]
        raise DellError(f"'{name}' is a method, and only components are checked. Check its parts: {', '.join(parts)}.")
    if not kinds and not kind:
        raise DellError(f"Unknown component '{name}'.{suggest(name, (n for each in installed.values() for n in each))}")
    return [kind] if kind else kinds
