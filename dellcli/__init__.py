"""DeLL: deployable lifelong reinforcement learning on Atari. docs/agents.md lists the public API."""

import importlib
from typing import Any

from dellcli.errors import DellError
from dellcli.options import Options
from dellcli.registry.hooks import Entry, hookimpl

# These need torch, which takes seconds to import, so they are fetched on first use.
_LAZY = {
    "bench": "dellcli.benchmark.run",
    "plan_bench": "dellcli.benchmark.plan",
    "pretrain": "dellcli.pretraining.run",
    "load_agent": "dellcli.agent.deployed",
    "check_component": "dellcli.registry.contracts",
}

__all__ = ["DellError", "Entry", "Options", "hookimpl", *_LAZY]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'dellcli' has no attribute '{name}'")
    return getattr(importlib.import_module(_LAZY[name]), name)
