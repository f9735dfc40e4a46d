"""An agent's tensors, copied out of it. A tensor that several groups share is stored and counted once."""

from collections.abc import Hashable

from torch import Tensor

from dellcli.errors import DellError
from dellcli.interfaces import Tensors

Groups = dict[str, Tensors]
Link = tuple[str, str, str, str]  # a group and a name, then those under which the same tensor is stored


def _identity(tensor: Tensor) -> Hashable:
    return tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def snapshot(groups: Groups) -> Groups:
    """A copy that the agent cannot reach, with shared tensors still shared."""
    copies: dict[Hashable, Tensor] = {}

    def copy(group: str, name: str, tensor: Tensor) -> Tensor:
        if not isinstance(tensor, Tensor):
            raise DellError(f"An agent stores only tensors, and '{name}' in '{group}' is a {type(tensor).__name__}.")
        if (key := _identity(tensor)) not in copies:
            copies[key] = tensor.detach().cpu().contiguous().clone()
        return copies[key]

    return {group: {name: copy(group, name, each) for name, each in held.items()} for group, held in groups.items()}


def without_repeats(groups: Groups) -> tuple[Groups, list[Link]]:
    """Each tensor under the first of its names, and links from the others."""
    first: dict[Hashable, tuple[str, str]] = {}
    kept: Groups = {group: {} for group in groups}
    links = []
    for group, tensors in groups.items():
        for name, tensor in tensors.items():
            if (home := first.setdefault(_identity(tensor), (group, name))) == (group, name):
                kept[group][name] = tensor
            else:
                links.append((group, name, *home))
    return kept, links


def with_repeats(groups: Groups, links: list[Link]) -> Groups:
    for group, name, home, its_name in links:
        groups[group][name] = groups[home][its_name]
    return groups
