"""From a score box, frame by frame, to scores and rewards."""

from collections import Counter
from collections.abc import MutableSequence, Sequence
from itertools import groupby, pairwise

import numpy as np

from dellcli.dataset.video.glyphs import Alphabet, Kind, Word
from dellcli.dataset.video.tesseract import votes

MOST_READ = 48  # kinds of glyph that Tesseract is asked about
UNCHANGED = 12  # the most by which a pixel of an unchanged box varies
LEAST_VOTES = 0.15
NARROW = 0.45  # of the usual width, under which a glyph is a bar
SLIM = 0.75  # likewise, under which it may be a thick bar, or a 1 with serifs
DOUBT = 0.05  # the share of votes that every digit is granted
FALL_COST = 1.0
STALL_COST = 0.3
FLICKER = 5  # frames


class ScoreReader:
    """Sees every frame first and reads after, so the whole video helps to tell which glyph is which digit."""

    def __init__(self, words: MutableSequence[Word] | None = None) -> None:
        """It keeps each frame's word, unless it is given a bounded place for them."""
        self.alphabet = Alphabet()
        self.last: np.ndarray | None = None
        self.words = [] if words is None else words

    def see(self, box: np.ndarray) -> None:
        if self.last is not None and np.abs(box - self.last).max() <= UNCHANGED:
            self.words.append(self.words[-1])
        else:
            self.last = box.astype(np.int16)
            self.words.append(self.alphabet.spell(box))

    def scores(self) -> list[int | None]:
        """For each frame, the score, or None where none can be read."""
        digits = read_digits(self.alphabet.kinds, self.words)
        values = {word: value_of(word, digits) for word in set(self.words)}
        return [values[word] for word in self.words]


def read_digits(kinds: list[Kind], words: Sequence[Word]) -> dict[int, int]:
    """Which digit each kind of glyph is, from the words of some frames in a row."""
    counts = Counter(kind for word in words for kind in word)
    if not counts:
        return {}
    sizes = np.repeat([kinds[n].size for n in counts], [int(np.sqrt(count)) for count in counts.values()], axis=0)
    width, height = np.quantile(sizes[:, 0], 0.7), np.median(sizes[:, 1])
    likely = (n for n, frames in counts.most_common() if _could_be_a_digit(kinds[n], frames, width, height))
    # In a video, a shape seen once is a blend of two digits.
    asked = [n for n in likely if counts[n] > 1 or len(words) < 100][:MOST_READ]
    shares = dict(zip(asked, votes([kinds[n] for n in asked], width), strict=True)) if asked else {}
    shares = {n: row for n, row in shares.items() if row.sum() >= LEAST_VOTES}
    if shares:  # among digits, a bar is a 1, though Tesseract often passes over it
        shares |= {n: np.eye(10)[1] for n in asked if _is_a_bar(kinds[n], width)}
    for n, row in shares.items():
        if _has_roof(kinds[n], width):  # Tesseract takes a 7 with an upright stem for a 1
            row[7], row[1] = row[7] + row[1], 0
    readable = (word for word in words if word and shares.keys() >= set(word))
    return _reconcile(shares, set(pairwise(word for word, _ in groupby(readable))))


def _could_be_a_digit(kind: Kind, frames: int, width: float, height: float) -> bool:
    """Sprites that cross the box differ in size, or are solid where a digit has hollows."""
    hollow = (kind.shape[3:-3, 3:-3] < 0.35).mean() > 0.06
    fits = abs(kind.size[1] - height) <= max(1, 0.15 * height) and kind.size[0] <= 1.5 * width
    bar = _is_a_bar(kind, width) and kind.size[0] > 0.15 * width and frames > 2 * FLICKER
    return bool(fits and (hollow or bar or _is_a_stem_with_serifs(kind, width)))


def _is_a_stem_with_serifs(kind: Kind, width: float) -> bool:
    """Such a 1 is solid in the middle, but unlike a sprite it is thin at the waist."""
    waist = kind.shape[8:-8]
    return bool(NARROW * width <= kind.size[0] < SLIM * width and (waist > 0.5).mean() < 0.7)


def _is_a_bar(kind: Kind, width: float) -> bool:
    is_solid = (kind.shape < 0.35).mean() < 0.06
    return bool(kind.size[0] < (SLIM if is_solid else NARROW) * width)


def _has_roof(kind: Kind, width: float) -> bool:
    """A stroke right across the top of a glyph of full width, which no 1 has."""
    return bool(kind.size[0] > 0.8 * width and (kind.shape[:3].max(0) > 0.5).mean() > 0.85)


def value_of(word: Word, digits: dict[int, int]) -> int | None:
    return int("".join(str(digits[kind]) for kind in word)) if word and digits.keys() >= set(word) else None


def _reconcile(shares: dict[int, np.ndarray], changes: set[tuple[Word, Word]]) -> dict[int, int]:
    """Start from Tesseract's votes, and overrule a doubtful one where it would keep the score from rising."""
    digits = {kind: int(row.argmax()) for kind, row in shares.items()}
    changes = {(old, new) for old, new in changes if len(old) == len(new) and value_of(new, digits)}  # not resets
    for _ in range(3):
        for kind, row in sorted(shares.items(), key=lambda item: item[1].max()):
            involved = [change for change in changes if kind in change[0] + change[1]]
            costs = -np.log(row + DOUBT)
            for digit in range(10):
                trial = digits | {kind: digit}
                for old, new in involved:
                    before, after = ([trial[each] for each in word] for word in (old, new))
                    costs[digit] += FALL_COST * (after < before) + STALL_COST * (after == before)
            digits[kind] = int(costs.argmin())
    return digits


def rewards(scores: list[int | None]) -> np.ndarray:
    """uint8 (frames,): 1 where the score is first seen to have risen. A fall or a brief misreading gives none."""
    seen = [(frame, score) for frame, score in enumerate(scores) if score is not None]
    runs = [(score, [frame for frame, _ in run]) for score, run in groupby(seen, lambda each: each[1])]
    result, trusted = np.zeros(len(scores), np.uint8), None
    for index, (score, frames) in enumerate(runs):
        later = [value for value, _ in runs[index + 1 : index + 3]]
        if len(frames) <= FLICKER and _misread(trusted, score, later, len(frames)):
            continue
        result[frames[0]] = trusted is not None and score > trusted
        trusted = score
    return result


def _misread(trusted: int | None, score: int, later: list[int], frames: int) -> bool:
    """Whether a brief reading is out of line with those round it."""
    if trusted is None:
        return frames == 1 and bool(later)
    if score < trusted:
        return any(value >= trusted for value in later)
    return any(trusted <= value < score for value in later)
