"""Reading YAML that people write: specs and video manifests."""

import re
from pathlib import Path
from typing import Any

import yaml

from dellcli.errors import DellError
from dellcli.storage import files

MAX_DEPTH = 8
MAX_VALUES = 50_000
ANCHOR_HOLDER = re.compile(r"(x_|\.|_).*|defaults?|common|anchors")


def read_yaml(path: Path) -> Any:
    """Keys are lower-cased, and values stay text for a model to convert: YAML would read `1:30` as 90."""
    text, count = files.read_text(path), 0

    def plain(node: yaml.Node, depth: int) -> Any:
        nonlocal count
        count += 1
        if depth > MAX_DEPTH or count > MAX_VALUES:  # aliases can multiply a small file
            raise DellError(f"{path} is over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values.")
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value.strip()
        if isinstance(node, yaml.SequenceNode):
            return [plain(item, depth + 1) for item in node.value]
        mapping, merged = {}, dict[str, Any]()
        for key_node, value in node.value:
            line, found = key_node.start_mark.line + 1, plain(value, depth + 1)
            if key_node.tag.endswith(":merge"):
                for each in found if isinstance(found, list) else [found]:
                    if not isinstance(each, dict):
                        raise DellError(f"{path} merges something other than keys and values at line {line}.")
                    merged = each | merged
                continue
            key = str(plain(key_node, depth + 1)).casefold().replace("-", "_")
            if key in mapping:
                raise DellError(f"{path} repeats the key '{key}' at line {line}.")
            mapping[key] = found
        mapping = merged | mapping
        # A top-level key may exist only to hold an anchor for the rest.
        return {key: each for key, each in mapping.items() if depth or not ANCHOR_HOLDER.fullmatch(key)}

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
    return plain(root, 0)
