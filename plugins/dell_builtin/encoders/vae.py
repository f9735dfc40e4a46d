"""The residual VAE: its latent is the embedding, and its first spatial grid is the features."""

from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from dell_builtin.encoders.training import train
from dell_builtin.encoders.vae_network import GRID, LATENT, Trunk, Vae, pixels
from dellcli import Options
from dellcli.interfaces import Dataset, Encoder, EncoderTraining, Json

RUN = 13  # consecutive frames from which one example is made
SPRITE_CONTRAST = 10


class RandomEncoder(Encoder):
    """The VAE's deployed layers, as they are before training."""

    embedding_size = LATENT
    feature_shape: tuple[int, ...] = GRID

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.trunk = Trunk().to(memory_format=torch.channels_last)

    def features(self, frames: Tensor) -> Tensor:
        return self.trunk.grid(pixels(frames))

    def embed(self, frames: Tensor) -> Tensor:
        return self.trunk.mean(self.trunk.down(self.trunk.grid(pixels(frames))))


class ResnetVae(RandomEncoder):
    def pretrain(self, request: EncoderTraining) -> Json:
        vae = Vae(self.trunk).to(self.device)

        def losses(dataset: Dataset, rng: np.random.Generator) -> dict[str, Tensor]:
            runs = torch.from_numpy(dataset.sample(self.options.batch, rng, RUN)[:, ::3]).to(self.device)
            parts = vae.losses(*vary(runs[:, 2], sprites(runs, 2)))
            return parts | {"total": vae_total(parts, self.options.beta)}

        return train(vae, losses, request, self.options.lr) | {"picture": picture(vae, request.held_out)}


def vae_total(parts: dict[str, Tensor], beta: float) -> Tensor:
    return parts["reconstruction"] + beta * parts["kl"] + parts["grid"] + parts["sprites"]


def sprites(runs: Tensor, index: int) -> Tensor:
    """uint8 (N, T, 84, 84) -> float (N, 1, 84, 84): where one frame departs from the run's median."""
    return ((runs[:, index].float() - median(runs)).abs() > SPRITE_CONTRAST).float().unsqueeze(1)


def median(runs: Tensor) -> Tensor:
    """`runs.median(1).values`, by sorting whole frames. torch's own would take a sixth of pretraining's time."""
    frames = list(runs.unbind(1))
    for first, second in combinations(range(len(frames)), 2):
        pair = frames[first], frames[second]
        frames[first], frames[second] = torch.minimum(*pair), torch.maximum(*pair)
    return frames[(len(frames) - 1) // 2]


def vary(frames: Tensor, moving: Tensor) -> tuple[Tensor, Tensor]:
    """Mirror and re-shade at random: a few dozen games hold too few palettes to stand for unseen ones."""
    count, device = len(frames), frames.device
    mirrored = torch.rand(count, 1, 1, device=device) < 0.5
    frames = torch.where(mirrored, frames.flip(-1), frames)
    moving = torch.where(mirrored[:, None], moving.flip(-1), moving)
    gain, lift = torch.rand(2, count, 1, 1, device=device)
    shaded = frames * (0.6 + 0.6 * gain) + (80 * lift - 40).relu()
    return shaded.clamp(0, 255).byte(), moving


@torch.no_grad()
def picture(vae: Vae, unseen: Dataset) -> np.ndarray:
    """A frame of each held-out game, above its reconstruction."""
    rng = np.random.default_rng(0)
    frames = torch.from_numpy(np.stack([unseen.only([game]).sample(1, rng)[0, 0] for game in unseen.games[:10]]))
    rebuilt = vae.reconstruct(frames.to(vae.log_variance.device)).cpu()
    return np.vstack([np.hstack(list(frames.numpy())), np.hstack(list(rebuilt.numpy()))])
