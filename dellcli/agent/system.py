"""From a method's name and the user's overrides to named components with checked options."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from dellcli.errors import DellError, suggest, validate
from dellcli.files import Json
from dellcli.options import Options
from dellcli.registry.catalogue import Offer, catalogue
from dellcli.registry.hooks import KINDS

DEFAULT_METHOD = "ego"


class Component(BaseModel):
    kind: str
    name: str
    options: Json

    def offer(self) -> Offer:
        return catalogue().offer(self.kind, self.name)

    def typed_options(self) -> Options:
        return validate(self.offer().options(), self.options, f"Options of the {self.kind} '{self.name}'")

    def build(self, *arguments: Any) -> Any:
        return self.offer().load()(self.typed_options(), *arguments)


class System(BaseModel):
    """What an agent is made of."""

    method: str
    agent: Component
    encoder: Component | None = None
    mapper: Component | None = None
    selector: Component | None = None
    learner: Component | None = None

    def components(self) -> list[Component]:
        return [found for kind in KINDS if (found := getattr(self, kind))]


def component(kind: str, name: str, options: Json) -> Component:
    """A component with all its options filled in and checked."""
    typed = Component(kind=kind, name=name, options=options).typed_options()
    return Component(kind=kind, name=name, options=typed.model_dump(mode="json"))


def options_by_kind(settings: Mapping[str, Any] | None) -> dict[str, Json]:
    """{"learner.lr": 0.1} -> {"learner": {"lr": 0.1}, ...}"""
    grouped: dict[str, Json] = {kind: {} for kind in KINDS}
    for key, value in (settings or {}).items():
        kind, _, option = key.partition(".")
        if kind not in KINDS or not option:
            raise DellError(f"Cannot set '{key}': write KIND.OPTION=VALUE.{suggest(kind, KINDS)}")
        grouped[kind][option] = value
    return grouped


def choose_system(method: str, names: Mapping[str, str | None], settings: Mapping[str, Any] | None = None) -> System:
    """`names` replaces the method's components, by kind."""
    recipe, options = catalogue().method(method), options_by_kind(settings)
    chosen = {kind: names.get(kind) or getattr(recipe, kind) for kind in KINDS}
    if chosen["agent"] == "modular":
        if not chosen["learner"]:
            raise DellError(f"The method '{method}' has no learner. Name one with --learner.")
        if chosen["mapper"] and not chosen["encoder"]:
            raise DellError(f"A mapper needs an encoder, and '{method}' has none. Name one with --encoder.")
        if chosen["selector"] and not chosen["mapper"]:
            raise DellError(f"A selector needs a mapper, and '{method}' has none. Name one with --mapper.")
        if chosen["mapper"]:
            chosen["selector"] = chosen["selector"] or "random"
    components = {}
    for kind, name in chosen.items():
        if name:
            own = recipe.set.get(kind, {}) if name == getattr(recipe, kind) else {}
            components[kind] = component(kind, name, own | options[kind])
        elif options[kind]:
            raise DellError(f"Cannot set options of the {kind}: the method '{method}' has none.")
    return System(method=method, **components)
