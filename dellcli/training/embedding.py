"""Embedding frames for a mapper's fit. A large encoder takes minutes over it, so an interrupted fit keeps its work."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from dellcli.agent.weights import state_hash
from dellcli.config import ComponentConfig
from dellcli.errors import DellError
from dellcli.interfaces import Encoder
from dellcli.registry.fingerprint import fingerprints
from dellcli.storage import files, store
from dellcli.storage.identity import digest

Embed = Callable[[np.ndarray], Tensor]
"""uint8 (batches, N, 84, 84) -> float32 (batches, N, E)."""


@contextmanager
def kept_embeddings(config: ComponentConfig, encoder: Encoder) -> Iterator[Embed]:
    """They stay in the cache until the block ends without an error. A cache that cannot be used costs only time."""
    facts = [config.model_dump(), fingerprints([config]), state_hash(encoder.state_dict())]
    rounding = [str(encoder.device), torch.get_num_threads(), torch.__version__]
    folder = files.cache_folder() / "embeddings" / digest([facts, rounding])

    @torch.no_grad()
    def embed(frames: np.ndarray) -> Tensor:
        path = folder / f"{digest(frames)}.safetensors"
        with suppress(OSError, SafetensorError, KeyError):
            return safetensors.torch.load(path.read_bytes())["embeddings"]
        found = torch.stack([encoder.embed(torch.from_numpy(batch).to(encoder.device)) for batch in frames]).cpu()
        with suppress(DellError, OSError):
            files.write_bytes(path, store.serialise({"embeddings": found}, {}))
        return found

    yield embed
    shutil.rmtree(folder, ignore_errors=True)
