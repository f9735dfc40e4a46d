"""The steps from each earlier version of a format to the next.

For a folder of tensors, a step gets and returns {"content": ..., "groups": ...}. Tensors may be torch's or NumPy's.
"""

import math
from typing import Any

Json = dict[str, Any]

RIVALS = ("ewc", "clear", "packnet")
# The order in which version 2 laid the network's parameters end to end.
PARAMETERS = (
    "weight", "bias", "norm.weight", "norm.bias", "second.0.weight", "second.0.bias",
    "second.1.weight", "second.1.bias", "head.weight", "head.bias",
)  # fmt: skip


def agent_with_links(stored: Json) -> Json:
    """Version 2 may link to a shared tensor in place of storing it again."""
    return stored


def agent_with_strategies(stored: Json) -> Json:
    """Version 3 names the network. The rivals are strategies of `finetune`, with tensors under their own names.

    A link may also describe a view.
    """
    content, groups = stored["content"], stored["groups"]
    system = content["system"]
    if system["learner"] and "replay_ratio" in system["learner"]["options"]:
        system["network"] = {"kind": "network", "name": "mlp", "options": {}}
    if (name := system["agent"]["name"]) in RIVALS:
        system["strategies"] = [system["agent"] | {"kind": "strategy"}]
        system["agent"] = {"kind": "agent", "name": "finetune", "options": {}}
        for group, tensor, home, its_name, *_ in content.pop("shared", []):  # their names are about to change
            groups[group][tensor] = groups[home][its_name]
        {"ewc": _move_ewc, "clear": _move_clear, "packnet": _move_packnet}[name](groups)
    return stored


def _move_ewc(groups: Json) -> None:
    for quantity, vector in groups.pop("ewc", {}).items():
        groups[f"ewc/{quantity}"] = by_name = {}
        for name in PARAMETERS:
            shape = groups["network"][name].shape
            by_name[name] = vector[: math.prod(shape)].reshape(shape)
            vector = vector[math.prod(shape) :]


def _move_clear(groups: Json) -> None:
    buffer = groups.get("buffer", {})
    for name in [name for name in buffer if "/" in name]:
        buffer["clear/" + name.replace("/lost", "/terminated").replace("/cut", "/truncated")] = buffer.pop(name)


def _move_packnet(groups: Json) -> None:
    for group in list(groups):
        if group.startswith("lesson-"):
            groups[f"packnet/{group}"] = groups.pop(group)
        elif group.startswith("game-"):
            groups[group.replace("game-", "packnet/task-")] = {"lessons": groups[group].pop("lessons")}
