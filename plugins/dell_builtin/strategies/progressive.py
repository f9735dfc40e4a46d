"""Progressive networks (Rusu et al., 2016)."""

from typing import Any

from dell_builtin.networks.columns import columns_of
from dellcli.interfaces import Parts
from dellcli.rl import SharedNetworkAgent


class Progressive(SharedNetworkAgent):
    """Each lesson adds a copy of the learner's network. A task plays with the columns that its last lesson had."""

    def __init__(self, options: Any, parts: Parts) -> None:
        super().__init__(options, parts)
        column = self.learner.network
        self.learner.use_network(f"{column.name}-columns", columns_of(column.cls, options.lateral), column.options)
