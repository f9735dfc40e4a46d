"""Screens as a video capture or a camera gives them, or a camera that looks at a window. docs/screens.md has each."""

import functools
import io
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from dellcli.envs import geometry
from dellcli.runtime.seeds import derive

BLUR_REACH = 2  # pixels to each side
NOISE_POOL = 2**20  # values, of which each frame takes a stretch
WINDOW_PICTURE = (420, 540)
FRAME, TITLE = 3, 12  # the thickness of a window's frame and of its title bar, in the game's pixels

Corners = tuple[tuple[float, float], ...]  # the x and y of each, clockwise from the top left


class Found(NamedTuple):
    """Where the screen was found in the picture, and the shape at which it is read."""

    corners: Corners
    shape: tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class Window:
    """One on a desk, seen at a slant. It has a frame and a title bar, and black bars beside the game."""

    corners: Corners  # of its frame
    bars: int  # the width of each, in the game's pixels
    shade: int  # of its frame
    desk: int

    def round(self, frame: np.ndarray) -> np.ndarray:
        """The window, at the size of the game's pixels."""
        inside = np.pad(frame, ((0, 0), (self.bars, self.bars)))
        window = np.pad(inside, ((TITLE, FRAME), (FRAME, FRAME)), constant_values=self.shade)
        window[4:8, 10:70][:, np.arange(60) % 5 < 3] = self.shade // 3  # its title
        return window

    def on_the_desk(self, window: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        return geometry.slanted(window, np.array(self.corners), np.full(shape, self.desk, np.uint8))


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
    window: Window | None = None
    found: Found | None = None  # if it is given, only that part of the picture is shown

    @property
    def shape(self) -> tuple[int, int]:
        return self.found.shape if self.found else (self.height, self.width)

    def __call__(self, frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Grey uint8 (H, W) -> one of its `shape`."""
        picture = self._picture(self.window.round(frame) if self.window else frame, rng)
        return geometry.rectified(picture, np.array(self.found.corners), self.shape) if self.found else picture

    def _picture(self, frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        is_camera = self.screen != "video"
        gain = rng.normal(1, self.flicker) if is_camera else 1
        shades = self.black + gain * (self.white - self.black) * (np.arange(256) / 255) ** self.gamma
        shaded = np.rint(shades).clip(0, 255).astype(np.uint8).take(frame)
        picture = self._at_its_size(self._through_lens(shaded, rng) if is_camera else shaded)
        if is_camera:
            picture = self._with_noise(picture, rng)
        Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=self.quality)
        return np.array(Image.open(file, formats=["JPEG"]))

    def _at_its_size(self, frame: np.ndarray) -> np.ndarray:
        if self.window:
            return self.window.on_the_desk(frame, (self.height, self.width))
        return np.asarray(Image.fromarray(frame).resize((self.width, self.height), Image.Resampling.BILINEAR))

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
    settings = shading if screen == "video" else shading | camera
    window = _draw_window(rng) if screen == "window" else None
    if window:
        height, width = WINDOW_PICTURE
    return Capture(screen=screen, height=height, width=width, quality=quality, window=window, **settings)


def _draw_window(rng: np.random.Generator) -> Window:
    size = rng.uniform(0.65, 0.8, 2)
    upright = rng.uniform(0.07, 0.93 - size) + size * geometry.UNIT
    corners = (upright + rng.uniform(-0.05, 0.05, (4, 2))) * WINDOW_PICTURE[::-1]
    return Window(
        corners=tuple(map(tuple, corners.tolist())),
        bars=int(rng.integers(0, 12, endpoint=True)),
        shade=int(rng.integers(170, 230, endpoint=True)),
        desk=int(rng.integers(30, 110, endpoint=True)),
    )
