"""The score on the screen, read while the game is played, with the OCR of the video import."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from dellcli.config import Box
from dellcli.dataset.video.decode import cut
from dellcli.dataset.video.glyphs import TWO_NUMBERS, Word, holds_two_numbers
from dellcli.dataset.video.scores import FLICKER, ScoreReader, read_digits, value_of
from dellcli.dataset.video.tesseract import require_tesseract
from dellcli.errors import DellError

MEMORY = 8192  # steps, whose words help to tell which glyph is which digit
STEADY = 2  # steps for which a higher score must stand, since one misreading must not become a reward
LEAP = 10  # times the largest reward so far. A greater one must stand for as long as a fall
SOONEST = 8  # steps between two calls of Tesseract
CHECKED = 30  # steps, after which the box is checked
UNREAD = 450  # steps from the start, after which a box that has shown no number is given up


class Scoreboard:
    """Tesseract is slow, so it is asked in the background, and only while there are glyphs to learn."""

    def __init__(self, box: Box) -> None:
        require_tesseract()
        self._box = box
        self._reader = ScoreReader(deque(maxlen=MEMORY))
        self._thread = ThreadPoolExecutor(1)
        self._reading: Future[dict[int, int]] | None = None
        self._digits: dict[int, int] = {}
        self._asked: dict[int, int] = {}  # how often each kind of glyph had been seen when it was last asked about
        self._asked_at = 0
        self._first_boxes: list[np.ndarray] = []
        self._steps = 0
        self._stood = 0  # the steps for which the latest word has been shown
        self._sightings: dict[int, int] = {}  # of each kind of glyph, in different words that stood
        self._trusted: Word = ()
        self._aside: int | None = None  # a low number, which is a new game's score only if it moves on
        self._largest = 0

    @property
    def score(self) -> int | None:
        return value_of(self._trusted, self._digits)

    def see(self, picture: np.ndarray) -> int:
        """By how much the score has changed. It falls only when a new game begins."""
        words = self._reader.words
        before = words[-1] if words else None
        self._reader.see(self._checked_box(picture))
        word = words[-1]
        self._steps += 1
        self._stood = self._stood + 1 if word == before else 1
        if self._stood == STEADY:
            for kind in set(word):
                self._sightings[kind] = self._sightings.get(kind, 0) + 1
        self._learn_glyphs()
        return self._change_to(word)

    def start_game(self) -> None:
        """The next score is the first of its game."""
        self._trusted = ()
        self._stood = 0

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _change_to(self, word: Word) -> int:
        old, new = self.score, value_of(word, self._digits)
        if new is None or self._stood < STEADY:
            return 0
        change = 0 if old is None else new - old
        if not 0 <= change <= LEAP * self._largest and self._stood <= FLICKER:
            return 0
        if change < 0 and new > -change:  # a new game takes the score most of the way back, so one was misread
            change = 0
        elif change < 0 and new and self._aside in (None, new):  # such as the number of a round, shown in its place
            self._aside = new
            return 0
        self._aside = None
        self._trusted = word
        self._largest = max(self._largest, change)
        return change

    def _learn_glyphs(self) -> None:
        """A glyph is asked about again each time that it has stood in four times as many words."""
        if self._reading and self._reading.done():
            self._digits |= self._reading.result()
            self._reading = None
        is_due = any(count >= 4 * self._asked.get(kind, 0) for kind, count in self._sightings.items())
        if is_due and not self._reading and self._steps >= self._asked_at + SOONEST:
            self._asked = dict(self._sightings)
            self._asked_at = self._steps
            self._reading = self._thread.submit(read_digits, self._reader.alphabet.kinds, list(self._reader.words))

    def _checked_box(self, picture: np.ndarray) -> np.ndarray:
        height, width = picture.shape[:2]
        named = ",".join(map(str, self._box))
        if self._box[2] > width or self._box[3] > height:
            raise DellError(f"The score box {named} lies outside the {width}x{height} picture.")
        if self._steps == UNREAD and not self._digits:
            raise DellError(f"No number has been read in the score box {named}. Check it in the picture of --fit.")
        box = cut(picture, self._box)
        if self._steps < CHECKED:
            self._first_boxes.append(box.copy())
        elif self._steps == CHECKED and holds_two_numbers(self._first_boxes[::5]):
            raise DellError(TWO_NUMBERS)
        return box
