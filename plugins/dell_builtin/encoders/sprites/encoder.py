"""The encoder whose features are a screen's sprites."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dell_builtin.encoders.sprites.calibration import blank_calibration, fit_calibration, from_tensors, to_tensors
from dell_builtin.encoders.sprites.features import MISSING, SIZE, Calibration, blank_memory, perceive
from dell_builtin.encoders.sprites.segmentation import BOTTOM, LEFT, RIGHT, TOP
from dell_builtin.encoders.vae import ResnetVae
from dellcli.interfaces import Explainer, Percept, Stream, Tensors, to_frame
from dellcli.rl import STICK

SMALL, DOUBLED = (84, 84), (168, 168)  # the kernels need a width that is a multiple of 8
BLEND = 8  # a small frame's pixel is foreground if it is further than this from the shrunken background
SAME_GAME = 0.9  # the share of two backgrounds that must agree


class SpriteStream:
    """Follows the sprites and the player in one vector of environments."""

    def __init__(self, calibration: Calibration) -> None:
        self.calibration, self.memory = calibration, blank_memory(0)
        self.shrunken = to_frame(calibration.background).astype(np.int16)

    def __call__(self, frames: Tensor, reset: Tensor) -> Tensor:
        fresh = reset.cpu().numpy().copy()
        if len(self.memory.counts) != len(frames):
            self.memory, fresh[:] = blank_memory(len(frames)), True
        self.screens = self._at_calibrated_size(frames.cpu())
        return torch.from_numpy(perceive(self.calibration, self.screens, fresh, self.memory)).to(frames.device)

    def _at_calibrated_size(self, frames: Tensor) -> np.ndarray:
        background, levels = self.calibration.background, self.calibration.locator.levels
        if frames.shape[1:] != SMALL or background.shape == DOUBLED:
            return _resized(frames, background.shape)
        # Shrinking has blended the levels away. Size, place and motion must do, so all get the player's level.
        moved = torch.from_numpy(np.abs(frames.numpy() - self.shrunken) > BLEND).byte()
        return np.where(_resized(moved, background.shape), np.uint8(levels.argmax() or 255), background)


def _resized(frames: Tensor, shape: tuple[int, ...]) -> np.ndarray:
    resized = frames if frames.shape[-2:] == shape else F.interpolate(frames[None], shape, mode="nearest-exact")[0]
    return resized.contiguous().numpy()


class SpriteEncoder(ResnetVae):
    """Only the embedding is pretrained. The features are engineered, and are calibrated to each game."""

    feature_shape = (SIZE,)
    full_screen = True
    tracks_motion = True
    weights_of = "resnet-vae"

    def features(self, frames: Tensor) -> Tensor:
        return self.stream()(frames, torch.ones(len(frames), dtype=torch.bool))

    def stream(self) -> Stream:
        return SpriteStream(blank_calibration(DOUBLED))

    def calibrate(self, frames: Tensor, actions: Tensor, earlier: Tensors) -> Tensors:
        shape = DOUBLED if frames.shape[3] % 8 else frames.shape[2:]
        screens = _resized(frames.flatten(0, 1), shape).reshape(*actions.shape, *shape)
        fitted = to_tensors(fit_calibration(screens, STICK[actions].numpy()))
        old, new = earlier.get("background"), fitted["background"]
        same = old is not None and old.shape == new.shape and old.any() and old.eq(new).float().mean() > SAME_GAME
        return earlier if same else fitted

    def calibrated_stream(self, calibration: Tensors) -> Stream:
        return SpriteStream(from_tensors(calibration))

    def explain(self, calibration: Tensors) -> Explainer:
        stream = SpriteStream(from_tensors(calibration))

        def explain(frame: np.ndarray) -> Percept:
            seen = not stream(torch.from_numpy(frame[None]), torch.zeros(1, dtype=torch.bool))[0, MISSING]
            memory = stream.memory
            return Percept(
                foreground=stream.screens[0] != stream.calibration.background,
                sprites=memory.sprites[0, : memory.counts[0]][:, [LEFT, TOP, RIGHT, BOTTOM]].tolist(),
                player=(float(memory.player[0, 1]), float(memory.player[0, 0])) if seen else None,
            )

        return explain
