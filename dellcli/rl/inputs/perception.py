"""The way from frames to a policy's inputs: an encoder, then a view."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import torch
from torch import Tensor

from dellcli.interfaces import Encoder, Explainer, Stream, Tensors
from dellcli.rl.inputs.streams import ArrayStream, TensorStream
from dellcli.rl.inputs.views import View
from dellcli.rl.player.coding import TURNS
from dellcli.rl.player.inputs import Inputs, note_actions
from dellcli.rl.player.policy import CALIBRATION, LOOK_AHEAD, Coding, calibration_in
from dellcli.rl.policy import load_policy, moved
from dellcli.rl.rollout import Play


@dataclass(frozen=True)
class Perception:
    """The way from frames to a network's inputs: an encoder, and then a view.

    `fit` calibrates both to a warm-up's frames and actions. `stream` then turns frames into inputs.
    """

    encoder: Encoder
    view: View
    embedding: bool = False  # whether to read the encoder's embedding in place of its features
    looks_ahead: bool = False  # whether to add the encoder's look-ahead, if it has one and the view is the plain one

    @property
    def full_screen(self) -> bool:
        return self.encoder.full_screen and not self.embedding

    @torch.no_grad()
    def fit(self, play: Play, earlier: Tensors | None = None) -> tuple[Tensors, Tensor]:
        """What to store with the policy, and the inputs (T - 1, N, inputs) that it gives for all frames but the first.

        `earlier` is the policy that the lesson goes on from.
        """
        own = {} if self.embedding else self.encoder.calibrate(play.frames, play.actions, calibration_of(earlier or {}))
        return self.fit_calibrated(play, own)

    @torch.no_grad()
    def fit_calibrated(self, play: Play, calibration: Tensors) -> tuple[Tensors, Tensor]:
        """As `fit`, with the encoder's calibration given."""
        fitted = _rounded({CALIBRATION + name: tensor for name, tensor in calibration.items()})
        if self.looks_ahead and self.encoder.look_ahead_size and type(self.view) is View:
            fitted[LOOK_AHEAD] = torch.tensor(self.encoder.look_ahead_size + TURNS.shape[2], dtype=torch.int16)
        features = _stacked(self.replayed(self._features(fitted), play), len(play.frames))
        fitted |= _rounded(self.view.fit(features, play.actions))
        if type(self.view) is View:  # the inputs are the features, and a copy would be large
            return fitted, features[1:].flatten(2)
        prepared = (self.view.prepare(fitted, each) for each in features)
        return fitted, torch.stack([self.view.inputs(fitted, now, before) for before, now in pairwise(prepared)])

    def stream(self, fitted: Tensors) -> Stream:
        """Inputs for one vector of environments, float32 (N, inputs). They lie on the encoder's device."""
        encode = self._features(fitted)
        if isinstance(encode, TensorStream) and type(self.view) is View:
            return encode
        fitted = moved(fitted, self.encoder.device)
        before: Tensor | None = None

        def observe(frames: Tensor, reset: Tensor) -> Tensor:
            nonlocal before
            now = self.view.prepare(fitted, encode(frames, reset))
            if before is None:
                before = now
            elif reset.any():
                before = torch.where(reset.to(now.device).view(-1, *[1] * (now.dim() - 1)), now, before)
            inputs, before = self.view.inputs(fitted, now, before), now
            return inputs

        return observe

    def array_stream(self, fitted: Tensors) -> Inputs:
        """As `stream`, on NumPy's arrays. Unless it is an `ArrayStream`, it needs no torch and can be pickled."""
        stream = self.stream(fitted)
        return stream.stream if isinstance(stream, TensorStream) else ArrayStream(stream)

    def replayed(self, stream: Stream, play: Play) -> Iterator[Tensor]:
        """What a stream gives for each frame. It is told the actions if it will be in play, as under the plain view."""
        for frames, reset, actions in zip(play.frames, play.reset, play.actions, strict=True):
            if isinstance(stream, TensorStream) and type(self.view) is View:
                note_actions(stream.stream, actions.numpy())
            yield stream(frames, reset)

    def explain(self, fitted: Tensors) -> Explainer | None:
        return None if self.embedding else self.encoder.explain(calibration_of(fitted))

    def _features(self, fitted: Tensors) -> Stream:
        device = self.encoder.device
        if self.embedding:
            return lambda frames, reset: self.encoder.embed(frames.to(device))
        streaming = self.encoder.look_ahead_stream if Coding.read(fitted).look_ahead else self.encoder.calibrated_stream
        stream = streaming(calibration_of(fitted))
        if isinstance(stream, TensorStream):
            return replace(stream, device=device)
        return lambda frames, reset: stream(frames.to(device), reset.to(device))


def calibration_of(policy: Tensors) -> Tensors:
    return load_policy(calibration_in(policy), "cpu")


def _stacked(tensors: Iterator[Tensor], count: int) -> Tensor:
    """As `torch.stack`, which would hold them all twice."""
    first = next(tensors)
    stacked = first.new_empty(count, *first.shape)
    for row, tensor in zip(stacked, chain([first], tensors), strict=True):
        row.copy_(tensor)
    return stacked


def _rounded(tensors: Tensors) -> Tensors:
    """Rounded now, so that training sees what will be stored."""
    return {name: each.half().float() if each.is_floating_point() else each for name, each in tensors.items()}
