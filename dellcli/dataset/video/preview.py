"""Sample frames with rulers, the crop, the score box and what was read, for finding the box."""

import logging
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dellcli.dataset.video import decode
from dellcli.dataset.video.glyphs import TWO_NUMBERS, holds_two_numbers
from dellcli.dataset.video.request import VideoRequest
from dellcli.dataset.video.scores import ScoreReader
from dellcli.dataset.video.tesseract import require_tesseract
from dellcli.errors import DellError
from dellcli.storage import files
from dellcli.storage.files import Json

log = logging.getLogger(__name__)

SHOWN = 4
MARGIN = 12  # pixels round the box in its close-up


def draw_preview(request: VideoRequest, path: Path) -> Json:
    if path.suffix.lower() != ".png":
        raise DellError(f"--preview takes a name that ends in .png, unlike {path}.")
    seen, box, reader = decode.samples(request), request.score_box, ScoreReader()
    crop = request.crop or decode.without_bars(list(seen.values()))
    if box:
        require_tesseract()
        for picture in seen.values():
            reader.see(decode.cut(picture, box))
    read = dict(zip(seen, reader.scores() or [None] * len(seen), strict=True))
    if box and set(read.values()) == {None}:
        log.warning("The box seems to hold no score.")
    elif box and holds_two_numbers([decode.cut(picture, box) for picture in seen.values()]):
        log.warning(TWO_NUMBERS)
        read = dict.fromkeys(read)
    times = list(seen)[len(seen) // (2 * SHOWN) :: max(len(seen) // SHOWN, 1)][:SHOWN]
    figure = Figure((4 * len(times), 7 if box else 5.4), layout="constrained")
    figure.suptitle(f"Crop {crop}, dashed green. Score box {box}, red.")
    grid = figure.subplots(2 if box else 1, len(times), squeeze=False, height_ratios=[3, 1] if box else [1])
    for column, time in zip(grid.T, times, strict=True):
        height, width, _ = seen[time].shape
        for axes in column:
            axes.imshow(seen[time], extent=(0, width, height, 0), interpolation="nearest")
            axes.minorticks_on()
            for outline, colour, line in ((crop, "lime", "--"), (box, "red", "-")):
                if outline:
                    left, top, right, bottom = outline
                    axes.add_patch(
                        Rectangle((left, top), right - left, bottom - top, fill=False, lw=1.5, color=colour, ls=line)
                    )
        column[0].set_title(f"{time:g} s")
        if box:
            column[1].set(xlim=(box[0] - MARGIN, box[2] + MARGIN), ylim=(box[3] + MARGIN, box[1] - MARGIN))
            column[1].set_title("no score read" if read[time] is None else f"read {read[time]}")
    with files.replacing(path) as file:
        figure.savefig(file, format="png")
    readings = [{"second": time, "score": score} for time, score in read.items()]
    return files.document("preview", {"crop": crop, "score_box": box, "readings": readings})
