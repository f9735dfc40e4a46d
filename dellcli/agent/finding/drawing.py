"""A fit, as a picture for people."""

import numpy as np
from PIL import Image, ImageDraw

from dellcli.envs.geometry import whole

HEIGHT, SCREEN_WIDTH, MARGIN = 420, 320, 16
PAPER, RED, BLUE = (36, 36, 85), "#ff4030", "#56b4e9"


def draw_fit(
    picture: np.ndarray, corners: np.ndarray | None, screen: np.ndarray, box: tuple[int, ...] | None
) -> np.ndarray:
    """RGB: the picture with a red line round the game and a blue one round any box, beside its screen."""
    scale = HEIGHT / len(picture)
    width = round(scale * picture.shape[1])
    page = Image.new("RGB", (width + SCREEN_WIDTH + 3 * MARGIN, HEIGHT + 2 * MARGIN), PAPER)
    page.paste(Image.fromarray(picture).resize((width, HEIGHT)), (MARGIN, MARGIN))
    enlarged = Image.fromarray(screen).resize((SCREEN_WIDTH, HEIGHT), Image.Resampling.NEAREST)
    page.paste(enlarged, (width + 2 * MARGIN, MARGIN))
    outline = MARGIN + scale * (whole(picture.shape) if corners is None else corners)
    ImageDraw.Draw(page).polygon(outline.ravel().tolist(), outline=RED, width=2)
    if box:
        ImageDraw.Draw(page).rectangle([MARGIN + scale * edge for edge in box], outline=BLUE)
    return np.asarray(page)
