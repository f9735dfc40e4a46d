"""Where the pictures come from. A source keeps time: it gives one RGB picture for each step of the console."""

import time
from collections.abc import Callable, Generator, Iterator
from itertools import count
from pathlib import Path
from threading import Event, Thread

import numpy as np

from dellcli.config import Box
from dellcli.envs.geometry import opencv
from dellcli.errors import DellError
from dellcli.runtime.realtime import STEP_SECONDS

FRAME_SECONDS = STEP_SECONDS / 4
POLL_SECONDS = 0.002

Pictures = Generator[np.ndarray, None, None]


def from_the_screen(box: Callable[[], Box]) -> Pictures:
    """Each is of two frames in a row, and is taken as the second appears. So the steps lock on to the frames."""
    import mss

    def grab() -> np.ndarray:
        return np.array(grabber.grab(box()))

    try:
        with mss.MSS() as grabber:
            due = time.monotonic()
            while True:
                _sleep_until(due)
                began = time.monotonic()
                first = second = grab()
                while np.array_equal(first, second) and time.monotonic() < began + FRAME_SECONDS:
                    time.sleep(POLL_SECONDS)
                    second = grab()
                # The next first frame is best taken in its middle, so that the second is not long in coming.
                lateness = 0 if np.array_equal(first, second) else time.monotonic() - began - FRAME_SECONDS / 2
                due = max(due, began - FRAME_SECONDS) + STEP_SECONDS + min(lateness, FRAME_SECONDS / 2) / 2
                yield _brighter(first, second)
    except mss.ScreenShotError as cause:
        raise DellError(f"That part of the screen cannot be read: {cause}") from None


def from_a_device(name: str) -> Pictures:
    """By its number or its path. A thread takes every frame as it comes, or they would queue up and be late."""
    device = opencv().VideoCapture(int(name) if name.isdecimal() else name)
    is_open, frame = device.read()
    if not is_open:
        raise DellError(f"The video device {name} gives no picture. Check its name, and that no program is using it.")
    latest = [(frame, frame)]
    stop = Event()

    def take_frames() -> None:
        while not stop.is_set() and (read := device.read())[0]:
            latest[0] = latest[0][1], read[1]

    thread = Thread(target=take_frames, daemon=True)
    thread.start()
    try:
        for _ in _steps():
            if not thread.is_alive():
                raise DellError(f"The video device {name} has stopped.")
            is_whole_rate = device.get(opencv().CAP_PROP_FPS) > 0.75 / FRAME_SECONDS
            yield _brighter(*latest[0]) if is_whole_rate else _brighter(latest[0][1], latest[0][1])
    finally:
        stop.set()
        thread.join(1)
        device.release()


def from_a_file(path: Path) -> Pictures:
    from dellcli.dataset.video import decode

    for picture, _ in zip(decode.pictures(path, rate=round(1 / STEP_SECONDS)), _steps(), strict=False):
        yield picture


def _steps() -> Iterator[int]:
    """Each when it is due. Time that was lost is not made up."""
    due = time.monotonic()
    for step in count():
        _sleep_until(due)
        due = max(due + STEP_SECONDS, time.monotonic())
        yield step


def _sleep_until(due: float) -> None:
    time.sleep(max(due - time.monotonic(), 0))


def _brighter(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """RGB, from two BGR frames. Many games draw a sprite on only one, so the brighter colour counts, as in a lesson."""
    cv2 = opencv()
    if first.shape != second.shape:
        first = second
    is_brighter = cv2.compare(*(cv2.cvtColor(each, cv2.COLOR_BGR2GRAY) for each in (first, second)), cv2.CMP_GT)
    return cv2.cvtColor(cv2.copyTo(first, is_brighter, second.copy()), cv2.COLOR_BGR2RGB)
