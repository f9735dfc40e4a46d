"""The encoder whose features are a screen's sprites."""

import numpy as np
import torch
from torch import Tensor

from dell_builtin.encoders.restoration.atlas import fit_atlas
from dell_builtin.encoders.restoration.fitting import fit_capture, shows_capture
from dell_builtin.encoders.restoration.restorer import ATLAS, REFERENCE, Restorer
from dell_builtin.encoders.sprites.calibration import (
    blank_calibration,
    fit_calibration,
    from_arrays,
    is_caught,
    obedience_of,
    to_arrays,
    with_another_lag,
)
from dell_builtin.encoders.sprites.features import MISSING, SIZE, Calibration
from dell_builtin.encoders.sprites.lookahead import MEASURES
from dell_builtin.encoders.sprites.segmentation import BOTTOM, LEFT, RIGHT, TOP
from dell_builtin.encoders.sprites.stream import DOUBLED, SpriteStream
from dell_builtin.encoders.vae import ResnetVae
from dellcli import resized
from dellcli.interfaces import Explainer, Percept, Stream, Tensors, pretraining_games
from dellcli.rl import STICK, TensorStream

SAME_GAME = 0.9  # the share of two backgrounds that must agree
SLOW = 2.0  # pixels in a decision
SOUND = 8.0  # the obedience, in standard errors, from which a fit is not questioned
CLEARLY_BETTER = 2.0  # likewise. A new fit has the advantage of being judged on its own frames


def _arrays(calibration: Tensors) -> dict[str, np.ndarray]:
    return {name: each.cpu().numpy() for name, each in calibration.items()}


def _tensors(calibration: Calibration, capture: dict[str, np.ndarray]) -> Tensors:
    return {name: torch.from_numpy(each) for name, each in (capture | to_arrays(calibration)).items()}


def _for_restoring(
    calibration: Calibration, screens: np.ndarray, capture: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Only exact screens give an atlas."""
    return capture or dict(zip(ATLAS, fit_atlas(screens, calibration.background), strict=True))


def _restored(calibration: dict[str, np.ndarray], frames: np.ndarray) -> np.ndarray:
    """uint8 (T, N, h, w) -> (T, N, H, W)."""
    return np.stack([*map(Restorer(calibration), frames)])


def _flat_screens(frames: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Screens to fit a calibration to, and what restored them if they were captured. Exact ones take `shape`."""
    if not shows_capture(frames):
        return resized(frames, shape), {}
    capture = fit_capture(frames)
    return _restored(capture, frames), capture


def _mends(new: Calibration, old: Calibration, screens: np.ndarray, stick: np.ndarray) -> bool:
    """Whether `new` frees the track from a fixture. A place where the player waits can pass for one."""
    if not is_caught(old, screens) or is_caught(new, screens):
        return False
    return obedience_of(new, screens, stick) > obedience_of(old, screens, stick) + CLEARLY_BETTER


def _retimed(calibration: Tensors, screens: np.ndarray, stick: np.ndarray) -> Tensors:
    """The calibration itself, unless the actions now have another delay."""
    other = with_another_lag(from_arrays(_arrays(calibration)), screens, stick)
    return calibration if other is None else calibration | _tensors(other, {})


class SpriteEncoder(ResnetVae):
    """The embedding is the VAE's. The features are engineered round the player, whom a pretrained chooser finds."""

    feature_shape = (SIZE,)
    look_ahead_size = MEASURES
    full_screen = True
    tracks_motion = True
    weights_of = "resnet-vae"
    has_seen = tuple(pretraining_games())  # in the chooser

    def features(self, frames: Tensor) -> Tensor:
        return self.stream()(frames, torch.ones(len(frames), dtype=torch.bool))

    def stream(self) -> Stream:
        return TensorStream(SpriteStream(to_arrays(blank_calibration(DOUBLED))))

    def calibrate(self, frames: Tensor, actions: Tensor, earlier: Tensors) -> Tensors:
        shape = DOUBLED if frames.shape[3] % 8 else frames.shape[2:]
        screens, capture = _flat_screens(frames.numpy(), shape)
        stick = STICK[actions].numpy()
        own = fit_calibration(screens, stick)
        fitted = _tensors(own, _for_restoring(own, screens, capture))
        old, new = earlier.get("background"), fitted["background"]
        if capture and old is not None:  # the two may show one background in different shades
            new = torch.from_numpy(Restorer(_arrays(earlier))(capture[REFERENCE][None])[0])
        same = old is not None and old.shape == new.shape and old.any() and old.eq(new).float().mean() > SAME_GAME
        if same and not _mends(own, from_arrays(_arrays(earlier)), screens, stick):
            return _retimed(earlier, screens, stick)  # so the earlier policy's inputs keep their meaning
        return fitted

    def recalibrate(self, frames: Tensor, actions: Tensor, calibration: Tensors) -> Tensors | None:
        arrays = _arrays(calibration)
        old = from_arrays(arrays)
        seen = frames.numpy()
        is_restored = REFERENCE in arrays or shows_capture(seen)
        screens = _restored(arrays, seen) if is_restored else resized(seen, old.background.shape)
        stick = STICK[actions].numpy()
        if (obedience := obedience_of(old, screens, stick)) > SOUND and not is_caught(old, screens):
            return _retimed(calibration, screens, stick)
        screens, capture = _flat_screens(seen, old.background.shape)
        new = fit_calibration(screens, stick)
        is_better = obedience_of(new, screens, stick) > obedience + CLEARLY_BETTER
        return _tensors(new, _for_restoring(new, screens, capture)) if is_better else None

    def tempo(self, calibration: Tensors) -> int:
        """One step of a slow player changes too little for a value to show it. Speeds up and down are often jumps."""
        down, across = np.abs(from_arrays(_arrays(calibration)).moves).max(0)
        return 2 if 0 < (across or down) <= SLOW else 1

    def look_ahead_stream(self, calibration: Tensors) -> Stream:
        return TensorStream(SpriteStream(_arrays(calibration), looks_ahead=True))

    def calibrated_stream(self, calibration: Tensors) -> Stream:
        return TensorStream(SpriteStream(_arrays(calibration)))

    def explain(self, calibration: Tensors) -> Explainer:
        stream = SpriteStream(_arrays(calibration))

        def explain(frame: np.ndarray) -> Percept:
            seen = not stream(frame[None], np.zeros(1, bool))[0, MISSING]
            stream.check_sight(None)
            memory = stream.memory
            return Percept(
                foreground=stream.screens[0] != stream.calibration.background,
                sprites=memory.sprites[0, : memory.counts[0]][:, [LEFT, TOP, RIGHT, BOTTOM]].tolist(),
                player=(float(memory.player[0, 1]), float(memory.player[0, 0])) if seen else None,
                headings=stream.calibration.headings[:, ::-1],
                trouble=stream.trouble,
            )

        return explain
