"""The residual VAE's layers and loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

GRID = (8, 21, 21)
LATENT = 512
BOTTOM = (32, 6, 6)


class Block(nn.Module):
    """ResNet's basic block without BatchNorm: the network is shallow, and a frozen one has no statistics to drift.

    Its weights are named as in timm's `BasicBlock`. Importing timm for that would add seconds to every command.
    """

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.downsample = (
            nn.Identity() if (inputs, stride) == (outputs, 1) else nn.Conv2d(inputs, outputs, 3, stride, 1)
        )
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        return self.conv2(self.conv1(maps).relu_()).add_(self.downsample(maps)).relu_()


def pixels(frames: Tensor) -> Tensor:
    """uint8 (N, 84, 84) -> float (N, 1, 84, 84), from 0 to 4."""
    return frames.unsqueeze(1) / 64


class Trunk(nn.Module):
    """The deployed half. Only `grid` runs at every step, and its early stride of 4 keeps that cheap."""

    def __init__(self) -> None:
        super().__init__()
        self.grid = nn.Sequential(
            nn.Conv2d(1, 16, 8, 4, 2), nn.ReLU(), Block(16, 16), nn.Conv2d(16, GRID[0], 1), nn.LeakyReLU(0.05)
        )
        self.down = nn.Sequential(Block(GRID[0], 32, 2), Block(32, BOTTOM[0], 2), nn.Flatten())
        self.mean = nn.Linear(torch.Size(BOTTOM).numel(), LATENT)


class Vae(nn.Module):
    """A trunk with the layers that only pretraining needs."""

    def __init__(self, trunk: Trunk) -> None:
        super().__init__()
        self.trunk = trunk
        self.log_variance = nn.Parameter(torch.full((LATENT,), -5.0))
        self.up = nn.Sequential(
            nn.Linear(LATENT, trunk.mean.in_features),
            nn.Unflatten(1, BOTTOM),
            Block(BOTTOM[0], 32),
            nn.ConvTranspose2d(32, 32, 3, 2, 1),
            nn.ReLU(),
            nn.ConvTranspose2d(32, 16, 3, 2, 1),
            nn.ReLU(),
            nn.Conv2d(16, 16, 3, 1, 1),
            nn.PixelShuffle(4),
        )
        self.from_grid = nn.Sequential(nn.Conv2d(GRID[0], 16, 3, 1, 1), nn.PixelShuffle(4))
        self.sprites = nn.Conv2d(GRID[0], 1, 1)

    def reconstruct(self, frames: Tensor) -> Tensor:
        """uint8 (N, 84, 84) -> the same, through the latent."""
        latent = self.trunk.mean(self.trunk.down(self.trunk.grid(pixels(frames))))
        return (self.up(latent)[:, 0] * 64).clamp(0, 255).byte()

    def losses(self, frames: Tensor, moving: Tensor) -> dict[str, Tensor]:
        """`moving`, float (N, 1, 84, 84), marks sprites. They are too small to matter to a plain pixel loss."""
        image = pixels(frames)
        grid = self.trunk.grid(image)
        mean = self.trunk.mean(self.trunk.down(grid)).float()
        latent = mean + torch.randn_like(mean) * (self.log_variance / 2).exp()
        weight = 1 + 8 * moving
        return {
            "reconstruction": (weight * (self.up(latent) - image).square()).mean(),
            "kl": (mean.square() + self.log_variance.exp() - self.log_variance - 1).mean() / 2,
            "grid": (weight * (self.from_grid(grid) - image).square()).mean(),
            "sprites": F.binary_cross_entropy_with_logits(self.sprites(grid), F.max_pool2d(moving, 4)),
        }
