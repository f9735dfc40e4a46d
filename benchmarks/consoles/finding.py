"""How well the game is found within a larger picture, in the pretraining games.

Each background is of 300 steps of random play. The mapper is left out, so every fit that the edges allow is taken.
"""

from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from benchmarks.tables import markdown
from dell_builtin.encoders.sprites.calibration import find_background
from dellcli.agent.finding.finder import ScreenFinder
from dellcli.envs import geometry
from dellcli.envs.capture import FRAME, TITLE, draw_capture
from dellcli.envs.games import pretraining_games
from dellcli.envs.play import watch
from dellcli.recognition import Identity
from dellcli.storage.files import Json

USES = ["encoder:sprites", "environment:atari"]
STEPS = 300
LOOKED_AT = slice(100, 180)
MORE_ROWS = (11, 7)  # that a desktop emulator shows, above and below
RIGHT = 1.0  # the game's pixels, by which no corner of a right fit is further off


class OneGame:
    tasks = (0,)

    def __init__(self, background: np.ndarray) -> None:
        self._background = background

    def background(self, task: int) -> np.ndarray:
        return self._background

    def identify(self, frames: np.ndarray) -> Identity:
        return Identity(0, known=True)


def found(background: np.ndarray, pictures: list[np.ndarray]) -> ScreenFinder:
    finder = ScreenFinder(OneGame(background))
    for picture in pictures:
        finder.see(picture, 0)
    return finder


def error(background: np.ndarray, pictures: list[np.ndarray], corners: np.ndarray) -> float | None:
    """Of the worst corner, in the game's pixels."""
    fit = found(background, pictures).fit
    return fit and float((np.abs(fit.corners - corners) * background.shape[::-1] / geometry.sides(corners)).max())


def on_a_desktop(screen: np.ndarray) -> np.ndarray:
    doubled = np.pad(screen, (MORE_ROWS, (0, 0))).repeat(2, 0).repeat(4, 1)
    return np.asarray(Image.fromarray(doubled).resize((640, 480), Image.Resampling.BILINEAR))


def of_game(game: str, seed: int, other: np.ndarray) -> tuple[Json, np.ndarray]:
    background = find_background(watch(game, STEPS, 0, full_screen=True).swapaxes(0, 1))
    screens = watch(game, STEPS, 1, full_screen=True)[0]
    desktop = [*map(on_a_desktop, screens[LOOKED_AT])]
    rows = geometry.whole(background.shape) + (0, MORE_ROWS[0])
    capture, rng = draw_capture("window", seed), np.random.default_rng(seed)
    window = capture.window
    inside = geometry.whole(background.shape) + (FRAME + window.bars, TITLE)
    slanted = geometry.projected(inside, np.array(window.corners), window.round(background).shape)
    row = {
        "desktop": error(background, desktop, rows * (4, 480 / (len(background) + sum(MORE_ROWS)))),
        "window": error(background, [capture(screen, rng) for screen in screens[LOOKED_AT]], slanted),
        "exact_screens_touched": found(background, list(screens)).fit is not None,
        "another_game_found": found(other, desktop).fit is not None,
    }
    return row, background


def measure(folder: Path) -> Json:
    games = {}
    before = np.zeros((210, 160), np.uint8)
    for number, name in enumerate(pretraining_games()):
        games[name], before = of_game(name, number, before)
    summary: Json = {
        key: sum(row[key] for row in games.values()) for key in ("exact_screens_touched", "another_game_found")
    }
    for kind in ("desktop", "window"):
        errors = [row[kind] for row in games.values() if row[kind] is not None]
        summary[kind] = {
            "found": len(errors),
            "right": sum(each <= RIGHT for each in errors),
            "median_error": median(errors),
        }
    return {"summary": summary, "games": games}


def table(result: Json) -> str:
    summary = result["summary"]
    rows = [
        ["A picture that was scaled as in desktop Stella was fitted right", summary["desktop"]["right"]],
        ["A picture of `--screen window` was fitted right", summary["window"]["right"]],
        ["An exact screen was changed by a fit", summary["exact_screens_touched"]],
        ["Another game's background was fitted, which the mapper must then refuse", summary["another_game_found"]],
    ]
    return markdown(["What happened", f"Games, of {len(result['games'])}"], rows)
