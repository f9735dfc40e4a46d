"""Fine-tuning: the baseline that does nothing to remember."""

from dellcli.rl import SharedNetworkAgent


class Finetune(SharedNetworkAgent):
    """One network, trained on."""
