"""The VAE's layers, also taught what moves, what the stick controls and what pays."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dell_builtin.encoders.training import train
from dell_builtin.encoders.vae import RUN, RandomEncoder, picture, sprites, vae_total, vary
from dell_builtin.encoders.vae_network import GRID, Trunk, Vae, pixels
from dellcli.interfaces import Dataset, EncoderTraining, Json

NOW, GAP = 6, 2  # a frame of the run, and the distance to those before and after it
ABSENT = -100  # cross_entropy passes over this label
HIDDEN = 32


@dataclass(frozen=True)
class Batch:
    runs: Tensor  # uint8 (N, RUN, 84, 84)
    actions: Tensor  # (N,): the action that led to the frame NOW
    rewarded: Tensor  # (N,): whether a reward follows it within the run


def draw(dataset: Dataset, count: int, rng: np.random.Generator, device: torch.device) -> Batch:
    """Video has no actions, and may have no rewards. Such labels are ABSENT."""
    runs, actions, rewarded = [], [], []
    for _, clip, steps in dataset.stretches(count, rng, RUN):
        taken, rewards = clip.actions(), clip.rewards()
        runs.append(clip.frames()[steps])
        actions.append(np.full(len(steps), ABSENT) if taken is None else taken[steps[:, NOW]].astype(int))
        rewarded.append(
            np.full(len(steps), ABSENT) if rewards is None else rewards[steps[:, NOW + 1 :]].max(1).astype(int)
        )
    return Batch(*(torch.from_numpy(np.concatenate(each)).to(device) for each in (runs, actions, rewarded)))


class Predictor(nn.Module):
    """Reads the grids of two frames. Only pretraining needs it."""

    def __init__(self, trunk: Trunk) -> None:
        super().__init__()
        self.vae = Vae(trunk)
        self.motion = nn.Sequential(nn.Conv2d(2 * GRID[0], HIDDEN, 3, padding=1), nn.ReLU())
        self.next_sprites = nn.Conv2d(HIDDEN, 1, 3, padding=1)
        self.action, self.reward = nn.Linear(HIDDEN, 18), nn.Linear(HIDDEN, 2)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        before, now = self.vae.trunk.grid(pixels(torch.cat([batch.runs[:, NOW - GAP], batch.runs[:, NOW]]))).chunk(2)
        motion, sparse = self.motion(torch.cat([now, now - before], 1)), batch.runs[:, ::GAP]
        coming, pooled = F.max_pool2d(sprites(sparse, NOW // GAP + 1), 4), motion.amax((2, 3))
        return self.vae.losses(*vary(batch.runs[:, NOW], sprites(sparse, NOW // GAP))) | {
            "next_sprites": F.binary_cross_entropy_with_logits(self.next_sprites(motion), coming),
            "action": F.cross_entropy(self.action(pooled), batch.actions, reduction="none").mean(),
            "reward": F.cross_entropy(self.reward(pooled), batch.rewarded, reduction="none").mean(),
        }


class DynamicsEncoder(RandomEncoder):
    def pretrain(self, request: EncoderTraining) -> Json:
        model = Predictor(self.trunk).to(self.device)

        def losses(dataset: Dataset, rng: np.random.Generator) -> dict[str, Tensor]:
            parts = model.losses(draw(dataset, self.options.batch, rng, self.device))
            dynamics = parts["next_sprites"] + 0.2 * parts["action"] + 0.2 * parts["reward"]
            return parts | {"total": vae_total(parts, self.options.beta) + dynamics}

        return train(model, losses, request, self.options.lr) | {"picture": picture(model.vae, request.held_out)}
