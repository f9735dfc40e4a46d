"""The resumable training loop that the built-in encoders share."""

import math
import os
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from dellcli import DellError
from dellcli.interfaces import Dataset, EncoderTraining, Json

Losses = Callable[[Dataset, np.random.Generator], dict[str, Tensor]]
"""Draws a batch and returns its named losses. `total` is the one that is minimised."""

CHECKPOINT_EVERY = 200
MEASURED_BATCHES = 8


def train(model: nn.Module, losses: Losses, request: EncoderTraining, lr: float) -> Json:
    """Adam with a cosine decay. Each step has its own seed, so a resumed run equals an unbroken one."""
    optimiser = torch.optim.Adam(model.parameters(), lr, fused=True)
    # Older GPUs only imitate bfloat16, which is slower than float32.
    mixed = next(model.parameters()).is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
    start = _restore(request.checkpoint, model, optimiser)
    request.progress(start)
    for step in range(start, request.steps):
        share = step / request.steps
        optimiser.param_groups[0]["lr"] = lr * min(1, (step + 1) / 50) * (1 + math.cos(math.pi * share)) / 2
        torch.manual_seed(request.seed + step)
        with torch.autocast("cuda", torch.bfloat16) if mixed else nullcontext():
            loss = losses(request.dataset, np.random.default_rng([request.seed, step]))["total"]
        if not loss.isfinite():
            raise DellError(f"The encoder's loss is not finite at step {step}. Try a lower encoder.lr.")
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        if request.checkpoint and (step + 1) % CHECKPOINT_EVERY == 0:
            _save(request.checkpoint, model, optimiser, step + 1)
        request.progress(1)
    return {"train": _measure(losses, request.dataset), "held_out": _measure(losses, request.held_out)}


@torch.no_grad()
def _measure(losses: Losses, dataset: Dataset) -> dict[str, float]:
    torch.manual_seed(0)
    batches = [losses(dataset, np.random.default_rng(n)) for n in range(MEASURED_BATCHES)]
    return {name: float(np.mean([float(batch[name]) for batch in batches])) for name in batches[0]}


def _save(path: Path, model: nn.Module, optimiser: torch.optim.Optimizer, step: int) -> None:
    state = {f"model/{name}": value for name, value in model.state_dict().items()}
    for index, moments in optimiser.state_dict()["state"].items():
        state |= {f"{index}/{name}": value for name, value in moments.items()}
    plain = {name: value.cpu().contiguous() for name, value in state.items()}
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")  # DeLL clears these away after a kill
    partial.write_bytes(safetensors.torch.save(plain | {"run/step": torch.tensor(step)}))
    partial.replace(path)


def _restore(path: Path | None, model: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    if path is None or not path.exists():
        return 0
    groups: dict[str, dict[str, Tensor]] = {}
    for key, value in safetensors.torch.load(path.read_bytes()).items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = value
    model.load_state_dict(groups["model"])
    moments = {int(group): state for group, state in groups.items() if group.isdigit()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    for weight, state in optimiser.state.items():
        for name in ("exp_avg", "exp_avg_sq"):  # fused Adam assumes that they lie in memory as the weight does
            state[name] = torch.empty_like(weight).copy_(state[name])
    return int(groups["run"]["step"])
