"""A policy as it is stored, with float16 in place of float32."""

import numpy as np
import torch

from dellcli.errors import DellError
from dellcli.interfaces import Tensors


def store_policy(tensors: Tensors) -> Tensors:
    """Give tensors as a policy stores them, with floats as float16."""
    policy = {
        name: (each.half() if each.is_floating_point() else each).detach().cpu() for name, each in tensors.items()
    }
    if not all(tensor.isfinite().all() for tensor in policy.values()):
        raise DellError("The policy's weights are too large to store. Try a lower learner.lr.")
    return policy


def load_policy(policy: Tensors, device: str | torch.device) -> Tensors:
    return {name: (each.float() if each.is_floating_point() else each).to(device) for name, each in policy.items()}


def moved(tensors: Tensors, device: str | torch.device) -> Tensors:
    return {name: each.to(device) for name, each in tensors.items()}


def as_arrays(policy: Tensors) -> dict[str, np.ndarray]:
    """For the player, which has no torch."""
    return {name: each.detach().cpu().numpy() for name, each in policy.items()}
