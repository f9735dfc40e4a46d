"""Views: what a policy reads, made from an encoder's features."""

import torch
from torch import Tensor

from dellcli.interfaces import Tensors


class View:
    """What makes a policy's inputs from features. This one leaves them as they are.

    Override `inputs`, and `fit` if the view adapts to a game. A view keeps no state: what it fits to a game is stored
    with that game's policy.
    """

    def fit(self, features: Tensor, actions: Tensor) -> Tensors:
        """From random play: (T, N, *feature_shape), and the (T, N) actions that led to each frame."""
        return {}

    def prepare(self, fitted: Tensors, features: Tensor) -> Tensor:
        """Work on one frame alone. It is done once, though `inputs` sees each frame twice."""
        return features

    def inputs(self, fitted: Tensors, now: Tensor, before: Tensor) -> Tensor:
        """float32 (N, inputs), from the prepared frames of this decision and the last."""
        return now.flatten(1)


class ChangeView(View):
    """The features, and their change since the last decision."""

    def inputs(self, fitted: Tensors, now: Tensor, before: Tensor) -> Tensor:
        return torch.cat([now.flatten(1), (now - before).flatten(1)], 1)
