"""Where the game's screen lies in a picture, and how its colours become levels."""

from dataclasses import dataclass, replace

import numpy as np

from dellcli.agent.finding.palette import Palette, fit_palette, levels_agree, recolouring
from dellcli.envs import geometry
from dellcli.envs.screen import to_grey
from dellcli.rl.player.grain import is_capture

# Where a pixel is read, in rows from its centre. Emulators blend two rows where the scale is not a whole number.
READINGS = (0, -0.3, 0.3)


@dataclass(frozen=True, eq=False)
class Fit:
    corners: np.ndarray | None  # None is a whole picture that has the screen's shape already
    shape: tuple[int, ...]  # of the screen
    palette: Palette | None = None
    recolouring: np.ndarray | None = None
    is_flat: bool = False  # if not, the screen is blurred or has grain, and the policy restores it

    def screen(self, picture: np.ndarray) -> np.ndarray:
        """uint8 (H, W), from a grey or an RGB picture."""
        if self.palette and picture.ndim == 3:
            levels = self.palette.levels(self._readings(picture))
        elif self.corners is None:
            levels = to_grey(picture)
        else:
            cut = geometry.sampled if self.is_flat else geometry.rectified
            levels = to_grey(cut(picture, self.corners, self.shape))
        return levels if self.recolouring is None else self.recolouring[levels]

    def _readings(self, picture: np.ndarray) -> np.ndarray:
        if self.corners is None:
            return np.array(picture[None], order="C")
        picture = np.ascontiguousarray(picture)
        return np.stack([geometry.sampled(picture, self.corners, self.shape, down) for down in READINGS])


def fit_colours(picture: np.ndarray, corners: np.ndarray | None, shape: tuple[int, ...]) -> Fit:
    """For a game that has no stored background."""
    fit = Fit(corners, shape)
    palette = fit_palette(fit._readings(picture)) if picture.ndim == 3 else None
    return replace(fit, palette=palette, is_flat=palette is not None)


def fit_to_background(picture: np.ndarray, corners: np.ndarray | None, background: np.ndarray) -> Fit:
    fit = fit_colours(picture, corners, background.shape)
    flat = replace(fit, is_flat=True)
    screen = flat.screen(picture)
    if levels_agree(screen, background) and not is_capture(screen[None]):
        return flat
    return replace(fit, recolouring=recolouring(screen, background)) if fit.palette else fit
