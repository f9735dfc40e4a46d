"""From a method's name and the user's overrides to components with checked options."""

from collections.abc import Mapping, Sequence
from typing import Any

from dellcli.config import KINDS, AgentConfig, AgentOptions, ComponentConfig, Options
from dellcli.errors import DellError, suggest, validate
from dellcli.registry.catalogue import catalogue
from dellcli.storage.files import Json

DEFAULT_METHOD = "sprite"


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
    """{"learner.lr": 0.1} -> {"learner": {"lr": 0.1}, ...}. A strategy goes by its own name."""
    grouped: dict[str, Json] = {owner: {} for owner in (*KINDS, *catalogue().components["strategy"])}
    for key, value in (settings or {}).items():
        owner, _, option = key.partition(".")
        if owner not in grouped or not option:
            raise DellError(
                f"Cannot set '{key}': write KIND.OPTION=VALUE, or STRATEGY.OPTION=VALUE.{suggest(owner, grouped)}"
            )
        grouped[owner][option] = value
    return grouped


def resolve_method(
    name: str, replaced: Mapping[str, str | None], settings: Mapping[str, Any] | None, strategies: Sequence[str] = ()
) -> AgentConfig:
    """`replaced` names, by kind, components to take the place of the method's. `strategies` add to the method's."""
    method = catalogue().method(name)
    chosen = _choose(name, replaced)
    strategies = list(dict.fromkeys([*method.strategies, *strategies]))
    if strategies and not catalogue().component("agent", str(chosen["agent"])).load().takes_strategies:
        raise DellError(f"Strategies train one shared network, which '{name}' does not have. Use --method finetune.")

    # A method's own settings are for its own components, and not for those that replace them.
    own = {
        f"{owner}.{option}": value
        for owner, options in method.set.items()
        for option, value in options.items()
        if owner not in KINDS or getattr(method, owner) in (None, chosen[owner])
    }
    defaults, given = options_by_kind(own), options_by_kind(settings)
    for owner, options in given.items():
        if options and not (chosen.get(owner) or owner in strategies):
            lacking = "none" if owner in KINDS else "no such strategy"
            raise DellError(f"Cannot set options of the {owner}: the method '{name}' has {lacking}.")
    options = {owner: defaults[owner] | given[owner] for owner in given}
    _check_agent_options(str(chosen["agent"]), options["agent"], strategies)
    if chosen["learner"]:
        _check_learner_options(chosen["learner"], options["learner"])

    components = {kind: configure_component(kind, each, options[kind]) for kind, each in chosen.items() if each}
    agent = components["agent"]
    if "mapper" in components and isinstance(options_of(agent), AgentOptions) and "shots" not in options["agent"]:
        agent.options["shots"] = class_of(components["mapper"]).shots
    listed = [configure_component("strategy", each, options[each]) for each in strategies]
    return AgentConfig(method=name, strategies=listed, **components)


def _choose(name: str, replaced: Mapping[str, str | None]) -> dict[str, str | None]:
    """The name of each kind of component, or None. The agent and the learner fill in what they need."""
    method = catalogue().method(name)
    chosen = {kind: replaced.get(kind) or getattr(method, kind) for kind in KINDS}
    chosen |= catalogue().component("agent", chosen["agent"]).load().complete_parts(name, chosen)
    default = chosen["learner"] and catalogue().component("learner", chosen["learner"]).load().default_network
    if chosen["network"] and not default:
        who = f"learner '{chosen['learner']}'" if chosen["learner"] else f"method '{name}'"
        raise DellError(f"The {who} has no choice of network. --network needs the learner `replay`.")
    return chosen | {"network": chosen["network"] or default}


def _option_names(kind: str, name: str) -> set[str]:
    return set(catalogue().component(kind, name).options().model_fields)


def _check_agent_options(agent: str, options: Json, strategies: list[str]) -> None:
    """Say how to reach an option that the agent lacks and a strategy has."""
    for option in sorted(options.keys() - _option_names("agent", agent)):
        if keys := [f"{each}.{option}" for each in strategies if option in _option_names("strategy", each)]:
            raise DellError(f"'{option}' is a strategy's option. Write {' or '.join(keys)} in place of agent.{option}.")


def _check_learner_options(learner: str, options: Json) -> None:
    """Name a method whose learner has the options that this one lacks."""
    if lacking := sorted(options.keys() - _option_names("learner", learner)):
        for name, method in catalogue().methods.items():
            if method.learner and set(options) <= _option_names("learner", method.learner):
                raise DellError(
                    f"The learner '{learner}' has no option '{lacking[0]}'. "
                    f"'{method.learner}' has it: add --method {name}."
                )
