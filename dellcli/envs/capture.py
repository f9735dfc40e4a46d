"""Screens as a video capture or a camera gives them. docs/screens.md defines both."""

import functools
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from dellcli.runtime.seeds import derive

BLUR_REACH = 2  # pixels to each side
NOISE_POOL = 2**20  # values, of which each frame takes a stretch


@dataclass(frozen=True, kw_only=True)
class Capture:
    """One run's settings. Blur and shake are in the game's pixels, and are standard deviations, as are the last two."""

    screen: str
    height: int
    width: int
    black: float
    white: float
    gamma: float
    quality: int  # of JPEG
    blur: float = 0
    shake: float = 0
    flicker: float = 0  # as a share of the brightness
    noise: float = 0  # in grey levels

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    def __call__(self, frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Grey uint8 (H, W) -> (height, width)."""
        is_camera = self.screen == "camera"
        gain = rng.normal(1, self.flicker) if is_camera else 1
        shades = self.black + gain * (self.white - self.black) * (np.arange(256) / 255) ** self.gamma
        shaded = np.rint(shades).clip(0, 255).astype(np.uint8).take(frame)
        picture = Image.fromarray(self._through_lens(shaded, rng) if is_camera else shaded)
        picture = picture.resize((self.width, self.height), Image.Resampling.BILINEAR)
        if is_camera:
            picture = Image.fromarray(self._with_noise(np.asarray(picture), rng))
        picture.save(file := io.BytesIO(), "JPEG", quality=self.quality)
        return np.array(Image.open(file, formats=["JPEG"]))

    def _through_lens(self, frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A Gaussian that is off its centre blurs and shakes at once."""
        height, width = frame.shape
        offsets = np.arange(-BLUR_REACH, BLUR_REACH + 1) - rng.normal(0, self.shake, (2, 1))
        taps = np.exp(-((offsets / self.blur) ** 2) / 2, dtype=np.float32)
        down, across = taps / taps.sum(1, keepdims=True)
        padded = np.pad(frame, BLUR_REACH, "edge").astype(np.float32)
        rows = sum(tap * padded[n : n + height] for n, tap in enumerate(down))
        blurred = sum(tap * rows[:, n : n + width] for n, tap in enumerate(across))  # type: ignore[index]
        return np.rint(blurred).astype(np.uint8)

    def _with_noise(self, picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        start = rng.integers(NOISE_POOL - picture.size)
        noise = _noise_pool(self.noise)[start : start + picture.size].reshape(picture.shape)
        return (picture + noise).clip(0, 255).astype(np.uint8)


@functools.lru_cache(2)
def _noise_pool(deviation: float) -> np.ndarray:
    """Drawing each frame's noise anew would take longer than all the rest."""
    return np.rint(np.random.default_rng(0).normal(0, deviation, NOISE_POOL)).astype(np.int16)


def draw_capture(screen: str, seed: int) -> Capture | None:
    """The settings of the run with this seed. Clean screens have none."""
    if screen == "clean":
        return None
    rng = np.random.default_rng(derive(seed, "screen"))
    height = int(rng.integers(240, 300, endpoint=True))
    width = int(rng.integers(240, 320, endpoint=True))
    quality = int(rng.integers(70, 90, endpoint=True))
    shading = {"black": rng.uniform(0, 16), "white": rng.uniform(220, 255), "gamma": 1.25 ** rng.uniform(-1, 1)}
    camera = {"blur": rng.uniform(0.4, 0.8), "shake": 0.25, "flicker": 0.02, "noise": rng.uniform(2, 4)}
    settings = shading | camera if screen == "camera" else shading
    return Capture(screen=screen, height=height, width=width, quality=quality, **settings)
