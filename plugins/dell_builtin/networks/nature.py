"""The layers of the Nature CNN (Mnih et al., 2015)."""

from torch import nn

from dellcli.rl import STACK

FEATURES = 512


def nature_layers() -> nn.Sequential:
    """float32 (N, STACK, 84, 84), from 0 to 1 -> (N, FEATURES)."""
    return nn.Sequential(
        *(nn.Conv2d(STACK, 32, 8, 4), nn.ReLU()),
        *(nn.Conv2d(32, 64, 4, 2), nn.ReLU()),
        *(nn.Conv2d(64, 64, 3), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(64 * 7 * 7, FEATURES), nn.ReLU()),
    )
