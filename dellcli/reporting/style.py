"""How every picture looks, and how it becomes a file."""

import io
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours for colour-blind readers, without the yellow, which is faint on white.
BLUE, RED, GREEN, ORANGE, PINK, SKY, BLACK = COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#e69f00",
    "#cc79a7",
    "#56b4e9",
    "#000000",
)
GREY, SHADE = "#777777", "#e6e6e6"
MARKERS = "osD^vPX*"  # one more than the colours, so that no pair repeats before 56 methods
DASHES = ("-", "--", ":")
WIDTH = 4.6  # inches, of a picture on a page

STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "dell",
    "pdf.fonttype": 42,  # many publishers refuse the default, Type 3
    "text.parse_math": False,  # a method's name stays text
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Arial", "sans-serif"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "savefig.dpi": 200,
}
UNDATED: dict[str, Any] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}, "png": {}}

Look = dict[str, Any]


def styled(words: Iterable[str]) -> AbstractContextManager[None]:
    """For drawing and saving. Where the usual font lacks a character of `words`, one of the system's steps in."""
    families = ["sans-serif"]
    wanted = {ord(character) for word in words for character in word if character.isprintable()}
    lacking = wanted - _characters(font_manager.findfont("DejaVu Sans"))
    # The system is asked, because matplotlib's own list misses the fonts that were installed after it.
    for path in sorted(font_manager.findSystemFonts()) if lacking else ():
        with suppress(OSError, RuntimeError, NotImplementedError):  # a font that matplotlib cannot draw with
            if (covered := lacking & _characters(path)) and "LastResort" not in Path(path).name:
                font_manager.fontManager.addfont(path)
                families.append(font_manager.get_font(path).family_name)
                lacking -= covered
    return matplotlib.rc_context(STYLE | {"font.family": families})


def _characters(font: str) -> set[int]:
    return set(font_manager.get_font(font).get_charmap())


def looks(labels: Iterable[str]) -> dict[str, Look]:
    """By name and not by rank, so that a method keeps its look when seeds are added."""
    return {
        label: {
            "color": COLOURS[n % len(COLOURS)],
            "marker": MARKERS[n % len(MARKERS)],
            "linestyle": DASHES[n // len(COLOURS) % len(DASHES)],
            "markersize": 5,
        }
        for n, label in enumerate(sorted(labels))
    }


def canvas(height: float = 2.8, width: float = WIDTH) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots()


def saved(figure: Figure, kind: str) -> bytes:
    """The same figure gives the same bytes."""
    figure.savefig(out := io.BytesIO(), format=kind, metadata=UNDATED[kind])
    return out.getvalue()
