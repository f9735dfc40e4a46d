"""Few-shot episodes, drawn from the embeddings of pretraining games."""

import torch
from torch import Tensor

SHOTS = 5
QUERIES = 5


def split(classes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(N, frames, E) -> support (N, SHOTS, E), queries (N * QUERIES, E) and their labels."""
    drawn = classes[:, torch.randperm(classes.shape[1])[: SHOTS + QUERIES]]
    return (
        drawn[:, :SHOTS],
        drawn[:, SHOTS:].flatten(0, 1),
        torch.arange(len(classes)).repeat_interleave(QUERIES),
    )
