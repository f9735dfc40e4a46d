"""The network, and how it is trained and streamed."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dell_builtin.encoders.sprite_net.examples import CELLS, MAPS, PLAYER, SPRITE, Examples, examples, vary
from dell_builtin.encoders.training import train
from dell_builtin.encoders.vae_network import Block
from dell_builtin.options import SpriteNetOptions
from dellcli import DellError
from dellcli.interfaces import Dataset, Encoder, EncoderTraining, Json, Stream, Tensors

CHANNELS = 16
BACKGROUND_FRAMES = 256
SHOWN = 10  # examples in the picture


class SpriteNet(Encoder):
    """The features are its maps. The embedding is a small copy of the frame, which tells games apart well enough."""

    embedding_size = CELLS * CELLS
    feature_shape = (len(MAPS), CELLS, CELLS)
    learns_from_forks = True

    def __init__(self, options: SpriteNetOptions) -> None:
        super().__init__(options)
        self.layers = nn.Sequential(
            nn.Conv2d(3, CHANNELS, 4, 2, 1),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, CHANNELS, 4, 2, 1),
            nn.ReLU(),
            Block(CHANNELS, CHANNELS),
            nn.Conv2d(CHANNELS, len(MAPS), 1),
        ).to(memory_format=torch.channels_last)

    def embed(self, frames: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(frames / 64, CELLS).flatten(1)

    def features(self, frames: Tensor) -> Tensor:
        return self.stream()(frames, torch.ones(len(frames), dtype=torch.bool, device=frames.device))

    def logits(self, now: Tensor, before: Tensor, background: Tensor) -> Tensor:
        """Floats from 0 to 255, (N, 84, 84) each -> (N, maps, CELLS, CELLS)."""
        inputs = torch.stack([now / 4, now - background, before - background], 3) / 32
        return self.layers(inputs.permute(0, 3, 1, 2))

    def calibrate(self, frames: Tensor, actions: Tensor, earlier: Tensors) -> Tensors:
        flat = frames.flatten(0, 1)
        return {"background": flat[:: len(flat) // BACKGROUND_FRAMES + 1].median(0).values}

    def stream(self) -> Stream:
        return self.calibrated_stream({"background": torch.zeros(84, 84)})

    def calibrated_stream(self, calibration: Tensors) -> Stream:
        background = calibration["background"].to(self.device).float()
        last: Tensor | None = None

        def observe(frames: Tensor, reset: Tensor) -> Tensor:
            nonlocal last
            now = frames.float()
            before = now if last is None else torch.where(reset[:, None, None], now, last)
            last = now
            return self.logits(now, before, background).sigmoid()

        return observe

    def pretrain(self, request: EncoderTraining) -> Json:
        if not (request.dataset.fork_files() and request.held_out.fork_files()):
            raise DellError("The encoder 'sprite-net' learns from forks. Record its games with `--forks`.")
        held = {games: examples(games.forked_plays(), request.seed) for games in (request.dataset, request.held_out)}

        def losses(dataset: Dataset, rng: np.random.Generator) -> dict[str, Tensor]:
            rows = torch.from_numpy(rng.integers(len(held[dataset].frames), size=self.options.batch))
            frames, maps, judged = (each[rows].to(self.device) for each in held[dataset])
            frames, maps = vary(frames, maps)
            errors = F.binary_cross_entropy_with_logits(self.logits(*frames.unbind(1)), maps, reduction="none")
            errors = errors.mean((2, 3))
            parts = {"sprites": errors[:, SPRITE].mean(), "player": (errors[:, PLAYER] * judged).mean()}
            parts["kinds_and_motion"] = errors[:, PLAYER + 1 :].sum(1).mean()
            return parts | {"total": torch.stack(list(parts.values())).sum()}

        nn.init.constant_(self.layers.get_parameter("5.bias"), -4)  # nearly every cell is empty
        return train(self, losses, request, self.options.lr) | {"picture": self._picture(held[request.held_out])}

    @torch.no_grad()
    def _picture(self, unseen: Examples) -> np.ndarray:
        """Frames of held-out games, above the sprites and then the player that it marks in them."""
        frames = unseen.frames[torch.linspace(0, len(unseen.frames) - 1, SHOWN).long()]
        maps = self.logits(*frames.to(self.device).float().unbind(1)).sigmoid()[:, [SPRITE, PLAYER]].cpu()
        rows = torch.cat([frames[:, :1], (255 * F.interpolate(maps, 84).sqrt()).byte()], 1)
        return np.hstack(list(rows.flatten(1, 2).numpy()))
