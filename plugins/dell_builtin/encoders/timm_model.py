"""Any timm model, frozen."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor
from torch.nn import functional as F

from dell_builtin.options import TimmOptions
from dellcli import DellError, suggest
from dellcli.interfaces import Encoder

MAX_FEATURES = 8192
MAX_CELLS = 21  # to a side of a layer's grid
MAX_CHANNELS = 32
MAX_GRID = 4096  # numbers in it


class TimmEncoder(Encoder):
    """The embedding is the model's pooled output. The features are a map, thinned to fit a small policy."""

    heavy = True

    def __init__(self, options: TimmOptions) -> None:
        super().__init__(options)
        # Only timm's own names: a prefixed one would fetch a configuration from wherever it points.
        if ":" in options.model or not timm.is_model(options.model):
            raise DellError(f"timm has no model '{options.model}'.{suggest(options.model, timm.list_models())}")
        if options.weights and not options.pretrained:
            raise DellError("encoder.weights names weights, and encoder.pretrained=false asks for none. Leave one out.")
        self.model = self._create(pretrained=False)
        self._check_layer()
        config = self.model.pretrained_cfg
        self.register_buffer("mean", torch.tensor(config["mean"]))
        self.register_buffer("deviation", torch.tensor(config["std"]))
        own = config["input_size"][1:]
        sizes = [(options.size,) * 2] if options.size else [own] if config.get("fixed_input_size") else [(84, 84), own]
        # Few models state the least that they can take, so it is found by trying.
        for self.size in sizes:
            with suppress(RuntimeError, AssertionError, ValueError), torch.no_grad():
                blank = torch.zeros(1, 84, 84, dtype=torch.uint8)
                self.embedding_size = self.embed(blank).shape[1]
                self.feature_shape = tuple(self.features(blank).shape[1:])
                return
        raise DellError(f"The timm model '{options.model}' fails at a size of {sizes[-1][0]}. Its own is {own[0]}.")

    def _check_layer(self) -> None:
        layers = len(self.model.feature_info) if hasattr(self.model, "forward_intermediates") else 0
        if self.options.layer is not None and self.options.layer >= layers:
            choice = f"has layers 0 to {layers - 1}" if layers else "gives only its last layer"
            raise DellError(f"The timm model '{self.options.model}' {choice}, so encoder.layer cannot be met.")

    def _create(self, **arguments: object) -> Any:
        """A transformer is built for one size, to which timm fits its pretrained positions."""
        try:
            if self.options.size and getattr(timm.get_pretrained_cfg(self.options.model), "fixed_input_size", False):
                arguments["img_size"] = self.options.size
            return timm.create_model(self.options.model, num_classes=0, **arguments).eval()  # type: ignore[arg-type]
        except Exception as error:  # the hub, safetensors and timm each have errors of their own
            raise DellError(
                f"Cannot load the timm model '{self.options.model}': {error}. "
                "Offline, pass a file with --set encoder.weights=FILE."
            ) from None

    def initialise(self) -> None:
        if not self.options.pretrained:
            return
        file = self.options.weights and Path(self.options.weights).expanduser()
        if file and not (file.is_file() and file.suffix == ".safetensors"):
            raise DellError(f"encoder.weights must be a .safetensors file, and {file} is not one.")
        self.model = self._create(pretrained=True, pretrained_cfg_overlay={"file": str(file)} if file else None)

    def _image(self, frames: Tensor) -> Tensor:
        image = F.interpolate(frames.unsqueeze(1) / 255, self.size, mode="bilinear")
        return (image - self.get_buffer("mean")[:, None, None]) / self.get_buffer("deviation")[:, None, None]

    def embed(self, frames: Tensor) -> Tensor:
        return self.model.forward_head(self.model.forward_features(self._image(frames)), pre_logits=True)

    def features(self, frames: Tensor) -> Tensor:
        if self.options.layer is not None:
            return self._grid(frames)
        flat = self.model.forward_features(self._image(frames)).flatten(1)
        return F.adaptive_avg_pool1d(flat, MAX_FEATURES) if flat.shape[1] > MAX_FEATURES else flat

    def _grid(self, frames: Tensor) -> Tensor:
        """It keeps the screen's layout, so that a view can centre it on the player. Channels are averaged in groups."""
        (maps,) = self.model.forward_intermediates(
            self._image(frames), indices=[self.options.layer], stop_early=True, intermediates_only=True
        )
        maps = F.adaptive_avg_pool2d(maps, (min(maps.shape[2], MAX_CELLS), min(maps.shape[3], MAX_CELLS)))
        groups = min(maps.shape[1], MAX_CHANNELS, MAX_GRID // maps.shape[2:].numel())
        return torch.stack([group.mean(1) for group in maps.tensor_split(groups, 1)], 1)
