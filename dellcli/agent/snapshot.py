"""An agent's tensors, copied out of it. A tensor that several names share, or a view of one, is stored once."""

from collections import defaultdict
from collections.abc import Hashable

from torch import Tensor

from dellcli.errors import DellError
from dellcli.interfaces import Tensors

Groups = dict[str, Tensors]
Layout = tuple[tuple[int, ...], tuple[int, ...], int]  # a view's shape, strides and offset
# A group and a name, then those under which the numbers are stored, and for a view how it lies in them.
Link = tuple[str, str, str, str] | tuple[str, str, str, str, Layout]


def snapshot(groups: Groups) -> Groups:
    """A copy that the agent cannot reach, with shared tensors still shared."""
    for group, tensors in groups.items():
        for name, tensor in tensors.items():
            if not isinstance(tensor, Tensor):
                kind = type(tensor).__name__
                raise DellError(f"An agent stores only tensors, and '{name}' in '{group}' is a {kind}.")
    kept, links = without_repeats(groups)
    for tensors in kept.values():
        for name, tensor in tensors.items():
            tensors[name] = tensor.detach().cpu().contiguous().clone()
    copies = with_repeats(kept, links)
    return {group: {name: copies[group][name] for name in tensors} for group, tensors in groups.items()}


def without_repeats(groups: Groups) -> tuple[Groups, list[Link]]:
    """Each tensor under the first of its names, and links from its other names and its views."""
    named = {(group, name): tensor for group, tensors in groups.items() for name, tensor in tensors.items()}
    homes: dict[Hashable, list[tuple[str, str]]] = defaultdict(list)  # by the memory that they lie in
    links: dict[tuple[str, str], Link] = {}
    # Whatever can hold another comes before it.
    for key in sorted(named, key=lambda key: (not named[key].is_contiguous(), -named[key].numel())):
        tensor = named[key]
        neighbours = homes[tensor.device, tensor.untyped_storage().data_ptr(), tensor.dtype]
        if home := next((each for each in neighbours if _same(named[each], tensor)), None):
            links[key] = (*key, *home)
        elif home := next((each for each in neighbours if _holds(named[each], tensor)), None):
            offset = int(tensor.storage_offset() - named[home].storage_offset())
            links[key] = (*key, *home, (tuple(tensor.shape), tensor.stride(), offset))
        else:
            neighbours.append(key)
    kept = {
        group: {name: groups[group][name] for name in groups[group] if (group, name) not in links} for group in groups
    }
    return kept, list(links.values())


def _same(one: Tensor, other: Tensor) -> bool:
    return (one.data_ptr(), one.shape, one.stride()) == (other.data_ptr(), other.shape, other.stride())


def _holds(whole: Tensor, view: Tensor) -> bool:
    first = int(view.storage_offset() - whole.storage_offset())
    last = first + sum((size - 1) * stride for size, stride in zip(view.shape, view.stride(), strict=True))
    return whole.is_contiguous() and view.numel() > 0 and first >= 0 and last < whole.numel()


def with_repeats(groups: Groups, links: list[Link]) -> Groups:
    for link in links:
        group, name, home, its_name = link[:4]
        tensor = groups[home][its_name]
        if len(link) == 5:
            shape, strides, offset = link[4]
            tensor = tensor.as_strided(shape, strides, tensor.storage_offset() + offset)
        groups[group][name] = tensor
    return groups
