"""What makes a row of a comparison, what it is called, and how a user names it."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from dellcli.benchmark.records import Report
from dellcli.benchmark.reports import AnyReport
from dellcli.config import AgentConfig, AgentFlags, ComponentConfig
from dellcli.errors import DellError
from dellcli.registry.components import configure_component, resolve_method
from dellcli.storage.files import Json
from dellcli.training.config import configure_training

BEHAVIOUR = " behaviour"


@dataclass
class Setup:
    """All that makes one row: the components, with their options, weights, behaviour versions and source."""

    parts: list[ComponentConfig]
    facts: Json
    owners: dict[str, set[str]] = field(default_factory=dict)  # of each fact: the components that it is about

    @property
    def method(self) -> str:
        return self.facts["method"]

    @property
    def kinds(self) -> dict[str, str]:
        """The name of its component of each kind. Several of one kind are joined by a plus."""
        return {part.kind: self.facts[part.kind] for part in self.parts}

    def add(self, key: str, value: object, owners: Iterable[ComponentConfig]) -> None:
        self.facts[key] = value
        self.owners[key] = set(map(_identity, owners))

    def differences(self, other: "Setup") -> set[str]:
        """A fact counts only where the names of the components do not already tell the two apart."""
        theirs = set(map(_identity, other.parts))
        return {
            key
            for key, value in self.facts.items()
            if (key not in other.facts or other.facts[key] != value) and self.owners.get(key, set()) <= theirs
        }


def _identity(part: ComponentConfig) -> str:
    return f"{part.kind}:{part.name}"


def setup_of(report: AnyReport) -> Setup:
    config = report.config
    found = _setup(config, config.weights)
    for part in found.parts:
        found.add(_prefix(config, part) + BEHAVIOUR, config.behaviour.get(_identity(part), 1), [part])
    for key, value in sorted(config.fingerprints.items()):
        found.add(key, value, [part for part in found.parts if re.match(rf"{part.kind}\b", key)])
    return found


def _setup(config: AgentConfig, weights: Json) -> Setup:
    found = Setup(config.components(), {"method": config.method})
    for part in found.parts:
        found.facts[part.kind] = "+".join(each.name for each in found.parts if each.kind == part.kind)
        for option, value in part.options.items():
            found.add(f"{_prefix(config, part)}.{option}", value, [part])
    for kind, value in weights.items():  # a mapper's are fitted to an encoder
        found.add(f"{kind} weights", value, [part for part in found.parts if part.kind in (kind, "encoder")])
    return found


def _prefix(config: AgentConfig, part: ComponentConfig) -> str:
    """Where an agent can have several of a kind, each goes by its name."""
    return part.kind if getattr(config, part.kind, None) == part else part.name


def labels(reports: Sequence[AnyReport]) -> list[str]:
    """For one report of each row: the method, and what differs from that method and from the other rows."""
    setups = list(map(setup_of, reports))
    return [_label(mine, setups, _departures(report)) for mine, report in zip(setups, reports, strict=True)]


def _label(mine: Setup, setups: list[Setup], departures: Json) -> str:
    named = set(departures)
    for other in setups:
        apart = mine.differences(other)
        versions = {key for key in apart if key.endswith(BEHAVIOUR)}
        named |= versions
        if other.method == mine.method:
            # A new behaviour comes with new source, whose fingerprints then add nothing.
            named |= {key for key in apart if not (versions and key.endswith(" source"))}
    if mine.facts.get("agent.transfer"):
        named.add("agent.transfer")
    words = [f"{key}={value}" for key, value in (mine.facts | departures).items() if key in named]
    return mine.method + (f" ({', '.join(words)})" if words else "")


def _departures(report: AnyReport) -> Json:
    """From the method as it is registered here. Nothing is known of one that is not installed."""
    config = report.config
    mine = _setup(config, config.weights)
    try:
        usual = resolve_method(config.method, {}, None)
    except DellError:
        return {}
    kinds = _setup(usual, {}).kinds
    replaced = {kind: name for kind, name in mine.kinds.items() if kind != "agent" and name != kinds.get(kind)}
    if isinstance(report, Report) and report.protocol_version < 3:  # the options and weights of its day are not known
        return replaced
    lacking = {kind: "none" for kind in kinds if kind not in mine.kinds}
    expected = _defaults(config, usual)
    with suppress(DellError):  # the method has no weights of its own
        shipped = configure_training(AgentFlags(method=config.method, device="cpu")).describe_agent()["weights"]
        weights = _setup(usual, shipped)
        expected |= {key: weights.facts[key] for key in mine.differences(weights) if key.endswith(" weights")}
    changed = {key: value for key, value in mine.facts.items() if expected.get(key, value) != value}
    return replaced | lacking | changed


def _defaults(config: AgentConfig, usual: AgentConfig) -> Json:
    """The options that the run's components would have had, if none had been set."""
    own = {_identity(part): part for part in usual.components()}
    found: Json = {}
    for part in config.components():
        with suppress(DellError):  # it is not installed
            plain = own.get(_identity(part)) or configure_component(part.kind, part.name, {})
            found |= {f"{_prefix(config, part)}.{option}": value for option, value in plain.options.items()}
    return found


def answers_to(facts: Json, name: str) -> bool:
    """`name` is a method, settings, or both, as in "sprite learner.lr=1e-3"."""
    words = re.findall(r"(?:([^\s,()=]+(?: base)?(?: (?:behaviour|source|weights|file))?)=)?([^\s,()]+)", name)
    return bool(words) and all(_spells(value, facts.get(key or "method")) for key, value in words)


def _spells(typed: str, value: object) -> bool:
    try:
        return float(typed) == value or typed == value
    except ValueError:
        return typed.casefold() == str(value).casefold()
