"""Asking Tesseract which digit each kind of glyph is."""

import os
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pytesseract
from PIL import Image, ImageFilter

from dellcli.errors import DellError
from dellcli.video.glyphs import Kind

HEIGHT = 30
ASPECTS = (0.5, 0.7)
STYLES = ((1.0, 128), (2.2, 128), (1.8, 170))  # blur, and the level at which the blurred glyph is cut out
REPEATS = 3
CONFIG = "--psm 7 -c tessedit_char_whitelist=0123456789"


def require_tesseract() -> None:
    try:
        pytesseract.get_tesseract_version()
    except pytesseract.TesseractNotFoundError:
        raise DellError(
            "Reading scores needs Tesseract. Install it with `sudo apt install tesseract-ocr` "
            "or `brew install tesseract`, or import without --score-box."
        ) from None


def _pages(kind: Kind, usual_width: float) -> Iterator[Image.Image]:
    """Tesseract knows print, so the glyph is made solid, narrow and round, and repeated to look like a word."""
    shape = kind.shape
    padded = np.pad(shape, ((2, 2), (0, 0)))
    bridged = np.maximum.reduce(
        [
            shape,
            *(
                np.minimum(padded[up : up + len(shape)], padded[down : down + len(shape)])
                for up, down in ((1, 3), (0, 3), (1, 4))
            ),
        ]
    )
    striped = (shape[1:-1].max(1) < 0.6).any()  # no digit has an empty row
    glyph = Image.fromarray((255 * (bridged if striped else shape)).astype(np.uint8))
    for aspect, (blur, level) in product(ASPECTS, STYLES):
        width = max(4, round(HEIGHT * aspect * min(kind.size[0] / usual_width, 3)))
        page = Image.new("L", (REPEATS * (width + 7) + 33, HEIGHT + 30))
        for n in range(REPEATS):
            page.paste(glyph.resize((width, HEIGHT), Image.Resampling.BILINEAR), (20 + n * (width + 7), 15))
        rounded = np.asarray(page.filter(ImageFilter.GaussianBlur(blur)), float)
        yield Image.fromarray((128 - 4 * (rounded - level)).clip(0, 255).astype(np.uint8))


def votes(kinds: list[Kind], usual_width: float) -> np.ndarray:
    """(kinds, 10): each digit's share of what Tesseract read. Blank readings leave a row short of one."""
    pages = [page for kind in kinds for page in _pages(kind, usual_width)]
    os.environ.setdefault("OMP_THREAD_LIMIT", "1")  # parallel calls crawl without it
    with tempfile.TemporaryDirectory() as scratch:
        book = Path(scratch) / "glyphs.tiff"  # one file, since starting Tesseract costs more than a page does
        pages[0].save(book, save_all=True, append_images=pages[1:])
        try:
            words = pytesseract.image_to_data(str(book), config=CONFIG, output_type=pytesseract.Output.STRING)
        except pytesseract.TesseractError as error:
            raise DellError(f"Tesseract failed: {error.message}") from None
    shares, per_kind = np.zeros((len(kinds), 10)), len(pages) // len(kinds)
    for line in words.splitlines()[1:]:
        fields = line.split("\t")
        digits = (
            [int(character) for character in fields[-1] if character.isdecimal()] if len(fields) == 12 else []
        )
        for digit in digits:
            shares[(int(fields[1]) - 1) // per_kind, digit] += 1 / (per_kind * max(len(digits), REPEATS))
    return shares
