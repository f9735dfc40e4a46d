"""What each kind of component promises, as checks that its author can run."""

from collections.abc import Callable, Mapping
from typing import Any

from dellcli.config import ComponentConfig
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


def check_component(name: str, kind: str | None = None, options: Mapping[str, Any] | None = None) -> list[str]:
    """What is wrong with the installed components of that name. An empty list is a pass."""
    installed = catalogue().components
    kinds = [kind] if kind else [each for each in installed if name in installed[each]]
    if not kinds:
        raise DellError(f"Unknown component '{name}'.{suggest(name, (n for each in installed.values() for n in each))}")
    faults = []
    for each in kinds:
        base, check = CHECKS[each]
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
