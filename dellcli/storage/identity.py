"""One name for all that a piece of work depends on. Runs, rows of results and caches are told apart by it."""

import ast
import functools
import hashlib
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np

DIGITS = 12


def digest(facts: Any) -> str:
    """A short name that changes when the facts do. They are JSON, in which there may also be sets, arrays and paths.

    A path stands for what its file holds, wherever that lies. Of a Python file only the code counts, and not its
    comments, docstrings or layout.
    """
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=_as_json).encode()).hexdigest()[:DIGITS]


def _as_json(fact: Any) -> Any:
    if isinstance(fact, set):
        return sorted(map(digest, fact))
    if isinstance(fact, np.ndarray):
        return [str(fact.dtype), fact.shape, hashlib.sha256(fact.tobytes()).hexdigest()]
    if isinstance(fact, Path) and fact.suffix == ".py":
        return _code_digest(fact.read_bytes())
    if isinstance(fact, Path):
        with fact.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    raise TypeError(f"A {type(fact).__name__} cannot be a part of an identity.")


@functools.cache
def _code_digest(source: bytes) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):  # they are for whoever imports it
            return digest(_outline(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):  # a plugin's package may hold a file that is never imported
        return digest([line.hex() for line in source.splitlines()])  # line endings differ between checkouts


def _outline(node: Any) -> Any:
    """A syntax tree as JSON, the same under every version of Python, unlike `ast.dump` and `ast.unparse`."""
    if isinstance(node, list):
        return [_outline(each) for each in node if not _is_inert(each)]
    if isinstance(node, ast.JoinedStr):  # some versions put empty strings between an f-string's parts
        return ["JoinedStr", [_outline(part) for part in node.values if getattr(part, "value", None) != ""]]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return node
    fields = {name: _outline(value) for name, value in ast.iter_fields(node)}
    # Later versions add fields, which are empty in code that earlier ones can read.
    return [type(node).__name__, {name: value for name, value in fields.items() if value not in (None, [])}]


def _is_inert(node: Any) -> bool:
    """Whether it is a docstring, or the `pass` or `...` whose place one can take."""
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
