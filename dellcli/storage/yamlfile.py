"""Reading YAML that people write: specs and video manifests."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import yaml

from dellcli.errors import DellError
from dellcli.storage import files

MAX_DEPTH = 8
MAX_VALUES = 50_000
ANCHOR_HOLDER = re.compile(r"(x_|\.|_).*|defaults?|common|anchors")
SEEMS_TO_APPLY = re.compile("default|common")  # in the name of a holder
SPARE = "&"  # stands for the holder of what has an anchor of its own, which need not be used


def read_yaml(path: Path) -> Any:
    """Keys are lower-cased, and values stay text for a model to convert: YAML would read `1:30` as 90."""
    text, count = files.read_text(path), 0
    values: defaultdict[str, set[yaml.Node]] = defaultdict(set)  # by their holder, and under "" those that are used

    def plain(node: yaml.Node, depth: int, holder: str = "") -> Any:
        nonlocal count
        count += 1
        if depth > MAX_DEPTH or count > MAX_VALUES:  # aliases can multiply a small file
            raise DellError(f"{path} is over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values.")
        if holder and depth > 1 and text.startswith("&", node.start_mark.index):
            holder = SPARE
        if isinstance(node, yaml.ScalarNode):
            values[holder].add(node)
            return None if node.tag.endswith(":null") else node.value.strip()
        if isinstance(node, yaml.SequenceNode):
            return [plain(item, depth + 1, holder) for item in node.value]
        mapping, merged = {}, dict[str, Any]()
        for key_node, value in node.value:
            line = key_node.start_mark.line + 1
            key = str(plain(key_node, depth + 1)).casefold().replace("-", "_")
            # A top-level key may exist only to hold anchors for the rest.
            if depth == 0 and ANCHOR_HOLDER.fullmatch(key):
                plain(value, depth + 1, key_node.value)
                continue
            found = plain(value, depth + 1, holder)
            if key_node.tag.endswith(":merge"):
                for each in found if isinstance(found, list) else [found]:
                    if not isinstance(each, dict):
                        raise DellError(f"{path} merges something other than keys and values at line {line}.")
                    merged = each | merged
                continue
            if key in mapping:
                raise DellError(f"{path} repeats the key '{key}' at line {line}.")
            mapping[key] = found
        return merged | mapping

    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except RecursionError:
        raise DellError(f"{path} is over the limit of {MAX_DEPTH} levels.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise DellError(f"{path} is not valid YAML{where}: {getattr(error, 'problem', error)}.") from None
    if root is None:
        raise DellError(f"{path} is empty.")
    data = plain(root, 0)
    _check_defaults_are_used(path, values.pop("", set()), values)
    return data


def _check_defaults_are_used(path: Path, used: set[yaml.Node], held: dict[str, set[yaml.Node]]) -> None:
    for holder, values in held.items():
        unused = [value for value in values - used if value.value]
        if unused and SEEMS_TO_APPLY.search(holder.casefold()):
            first = min(unused, key=lambda value: value.start_mark.index)
            raise DellError(
                f"{path} does not use '{first.value}' at line {first.start_mark.line + 1}, since `{holder}` only holds "
                f"anchors. Move it to where it applies, or write `{holder}: &shared` and put `<<: *shared` there."
            )
