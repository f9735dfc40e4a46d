"""The network `cnn`, which learns from the frames themselves."""

import torch
from torch import Tensor, nn

from dell_builtin.networks.nature import FEATURES, nature_layers
from dellcli.interfaces import Encoder, Stream, Tensors
from dellcli.rl import STACK, HiddenLayer, Network, Perception, Play, View, stacking

SHAPE = torch.Size([STACK, 84, 84])


class FrameStacks(Perception):
    """The last four frames, as uint8. The encoder is left to the mapper, and nothing is fitted to a game."""

    @property
    def full_screen(self) -> bool:
        return False

    def fit(self, play: Play, earlier: Tensors | None = None) -> tuple[Tensors, Tensor]:
        return {}, torch.stack(list(map(self.stream({}), play.frames, play.reset))[1:])

    def stream(self, fitted: Tensors) -> Stream:
        observe = stacking("cpu")
        return lambda frames, reset: observe(frames, reset).flatten(1)

    def explain(self, fitted: Tensors) -> None:
        return None


class Cnn(Network):
    """The Nature CNN under one linear head. A code is a pixel's own byte."""

    heavy = True
    lr_scale = 1 / 8  # which makes the learner's default the 2.5e-4 that is usual for these layers

    def build(self) -> None:
        self.body = nature_layers()
        self.head = nn.Linear(FEATURES, 18)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def action_values(self, codes: Tensor) -> Tensor:
        stacks = codes.unflatten(1, SHAPE).contiguous(memory_format=torch.channels_last)
        return self.head(self.body(stacks / 255))[:, None]

    def hidden_layers(self) -> list[HiddenLayer]:
        layers = [each for each in self.body if isinstance(each, nn.Conv2d | nn.Linear)]
        activations = [each for each in self.body if isinstance(each, nn.ReLU)]
        return [
            HiddenLayer(activation, list(layer.parameters()), [reader.weight.unflatten(1, (len(layer.weight), -1))])
            for layer, activation, reader in zip(layers, activations, [*layers[1:], self.head], strict=True)
        ]

    @classmethod
    def perception(cls, encoder: Encoder, view: View) -> Perception:
        return FrameStacks(encoder, view)

    @classmethod
    def fit_coding(cls, fitted: Tensors, inputs: Tensor, actions: Tensor) -> Tensors:
        return {}

    @classmethod
    def code_count(cls, fitted: Tensors) -> int:
        return SHAPE.numel()

    @classmethod
    def encode(cls, fitted: Tensors, inputs: Tensor, actions: Tensor) -> Tensor:
        return inputs.view(torch.int8)

    @classmethod
    def unpack(cls, fitted: Tensors, codes: Tensor) -> Tensor:
        return codes.view(torch.uint8)

    def standardise(self, codes: Tensor) -> None:
        """Every game's pixels are on one scale."""

    def normalisation(self) -> Tensors:
        return {"mask": self.mask}

    def normalise_as(self, normalisation: Tensors) -> None:
        self.mask = normalisation["mask"].float()
