"""From a method's name and the user's overrides to components with checked options."""

from collections.abc import Mapping
from typing import Any

from dellcli.config import KINDS, AgentConfig, AgentOptions, ComponentConfig, Options
from dellcli.errors import DellError, suggest, validate
from dellcli.registry.catalogue import catalogue
from dellcli.storage.files import Json

DEFAULT_METHOD = "sprite"
EARLIER_DEFAULT = "ego"  # runs the command lines that were written for it


def class_of(config: ComponentConfig) -> Any:
    return catalogue().component(config.kind, config.name).load()


def options_of(config: ComponentConfig) -> Options:
    model = catalogue().component(config.kind, config.name).options()
    return validate(model, config.options, f"Options of the {config.kind} '{config.name}'")


def build(config: ComponentConfig, *arguments: Any) -> Any:
    return class_of(config)(options_of(config), *arguments)


def configure_component(kind: str, name: str, options: Json) -> ComponentConfig:
    """A component with all its options filled in and checked."""
    typed = options_of(ComponentConfig(kind=kind, name=name, options=options))
    return ComponentConfig(kind=kind, name=name, options=typed.model_dump(mode="json"))


def options_by_kind(settings: Mapping[str, Any] | None) -> dict[str, Json]:
    """{"learner.lr": 0.1} -> {"learner": {"lr": 0.1}, ...}"""
    grouped: dict[str, Json] = {kind: {} for kind in KINDS}
    for key, value in (settings or {}).items():
        kind, _, option = key.partition(".")
        if kind not in KINDS or not option:
            raise DellError(f"Cannot set '{key}': write KIND.OPTION=VALUE.{suggest(kind, KINDS)}")
        grouped[kind][option] = value
    return grouped


def resolve_method(name: str, replaced: Mapping[str, str | None], settings: Mapping[str, Any] | None) -> AgentConfig:
    """`replaced` names, by kind, components to take the place of the method's."""
    method, options = catalogue().method(name), options_by_kind(settings)
    chosen = {kind: replaced.get(kind) or getattr(method, kind) for kind in KINDS}
    components = {}
    for kind, each in catalogue().component("agent", chosen["agent"]).load().complete_parts(name, chosen).items():
        if each:
            own = method.set.get(kind, {}) if each == getattr(method, kind) else {}
            components[kind] = configure_component(kind, each, own | options[kind])
        elif options[kind]:
            raise DellError(f"Cannot set options of the {kind}: the method '{name}' has none.")
    agent, given = components["agent"], method.set.get("agent", {}) | options["agent"]
    if "mapper" in components and isinstance(options_of(agent), AgentOptions) and "shots" not in given:
        agent.options["shots"] = class_of(components["mapper"]).shots
    return AgentConfig(method=name, **components)
