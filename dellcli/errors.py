"""The one exception whose message is meant for users."""

import difflib
from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

Model = TypeVar("Model", bound=BaseModel)
UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")


class DellError(Exception):
    """A problem that the user can fix. The command line prints it without a traceback and exits with 2."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence naming the near matches of `name`, or all the choices if they are few."""
    choices = {choice.casefold(): choice for choice in known}
    near = difflib.get_close_matches(name.casefold(), choices, n=3)
    if near:
        return f" Did you mean {' or '.join(choices[match] for match in near)}?"
    return f" Choose from: {', '.join(choices.values())}." if 0 < len(choices) <= 24 else ""


def validate(model: type[Model], data: Any, source: object) -> Model:
    """Check `data` against a model, and blame `source` for its first fault."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also leaves a required one missing; the misspelling is the cause.
        fault = min(error.errors(), key=lambda each: each["type"] not in UNKNOWN_KEY)
        where = ".".join(map(str, fault["loc"]))
        if fault["type"] in UNKNOWN_KEY:
            hint = suggest(where, model.model_fields) if len(fault["loc"]) == 1 else ""
            raise DellError(f"{source}: unknown key '{where}'.{hint}") from None
        problem = "expected keys and values" if fault["type"] == "model_type" else fault["msg"]
        problem = problem.removeprefix("Value error, ")
        if not problem.endswith((".", "?")):
            problem += "."
        raise DellError(f"{source}: {where + ': ' if where else ''}{problem}") from None
