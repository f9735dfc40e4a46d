"""Asking Tesseract which digit each kind of glyph is."""

import functools
import os
import re
import tempfile
from pathlib import Path

import numpy as np
import pytesseract
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from dellcli.dataset.video.glyphs import Kind
from dellcli.errors import DellError

HEIGHT = 30
# Width over height, blur, and the level at which the blurred glyph is cut out.
STYLES = ((0.55, 1, 128), (0.55, 1, 175), (0.55, 2, 128), (0.7, 2, 128), (0.7, 2, 175))
CONFIG = "--psm 7 -c tessedit_char_whitelist=0123456789"


def require_tesseract() -> None:
    try:
        pytesseract.get_tesseract_version()
    except pytesseract.TesseractNotFoundError:
        raise DellError(
            "Reading scores needs Tesseract. Install it with `sudo apt install tesseract-ocr` "
            "or `brew install tesseract`, or leave out --score-box."
        ) from None


def _solid(shape: np.ndarray) -> np.ndarray:
    """Some games draw digits on alternate lines. No digit has an empty row, so such gaps are bridged."""
    if (shape[1:-1].max(1) >= 0.6).all():
        return shape
    rows = sliding_window_view(np.pad(shape, ((2, 2), (0, 0))), len(shape), axis=0).transpose(0, 2, 1)
    bridges = [np.minimum(rows[above], rows[below]) for above, below in ((1, 3), (0, 3), (1, 4))]
    return (1.2 * np.maximum.reduce([shape, *bridges])).clip(0, 1)


def _printed(kind: Kind, usual_width: float, aspect: float, blur: float, level: int) -> np.ndarray:
    """Tesseract knows print, so the glyph is made solid, narrow and round, black on white."""
    width = max(4, round(HEIGHT * aspect * kind.size[0] / usual_width))
    glyph = Image.fromarray((255 * _solid(kind.shape)).astype(np.uint8)).resize(
        (width, HEIGHT), Image.Resampling.BILINEAR
    )
    rounded = np.asarray(ImageOps.expand(glyph, (3, HEIGHT // 2)).filter(ImageFilter.GaussianBlur(blur)), float)
    return (128 - 4 * (rounded - level)).clip(0, 255).astype(np.uint8)


@functools.cache
def _typeset(text: str) -> np.ndarray:
    font = ImageFont.load_default(1.4 * HEIGHT)
    line = Image.new("L", (int(font.getlength(text)), 2 * HEIGHT), "white")
    ImageDraw.Draw(line).text((0, 1.5 * HEIGHT), text, "black", font, anchor="ls")
    return np.asarray(line)


def _read(lines: list[list[np.ndarray]]) -> list[str]:
    """One call for all, since starting Tesseract costs more than reading a page does."""
    pages = [ImageOps.expand(Image.fromarray(np.hstack(line)), (HEIGHT // 2, 0), "white") for line in lines]
    os.environ.setdefault("OMP_THREAD_LIMIT", "1")  # parallel calls crawl without it
    with tempfile.TemporaryDirectory() as scratch:
        book = Path(scratch) / "glyphs.tiff"
        pages[0].save(book, save_all=True, append_images=pages[1:])
        try:
            words = pytesseract.image_to_data(str(book), config=CONFIG, output_type=pytesseract.Output.DICT)
        except pytesseract.TesseractError as error:
            raise DellError(f"Tesseract failed: {error.message}") from None
    texts = [""] * len(pages)
    for page, word in zip(words["page_num"], words["text"], strict=True):
        texts[page - 1] += "".join(filter(str.isdecimal, word))
    return texts


def votes(kinds: list[Kind], usual_width: float) -> np.ndarray:
    """(kinds, 10): each digit's share of what Tesseract read. Blank readings leave a row short of one.

    Tesseract drops lone characters. So each glyph is shown thrice in a row, and also between printed digits.
    """
    glyphs = [_printed(kind, usual_width, *style) for kind in kinds for style in STYLES]
    texts = _read([line for glyph in glyphs for line in ([glyph] * 3, [_typeset("47"), glyph, _typeset("25")])])
    shares = np.zeros((len(kinds), 10))
    for index, (thrice, between) in enumerate(zip(texts[::2], texts[1::2], strict=True)):
        row = shares[index // len(STYLES)]
        for digit in thrice:
            row[int(digit)] += 1 / max(len(thrice), 3)
        if found := re.fullmatch(r"47(\d)25", between):
            row[int(found[1])] += 1
    return shares / (2 * len(STYLES))
