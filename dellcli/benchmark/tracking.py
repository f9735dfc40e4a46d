"""`--track`: a run's figures, written as they happen."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dellcli.errors import DellError
from dellcli.storage.files import Json

FOLDER = "tensorboard"


def require_tensorboard() -> None:
    if importlib.util.find_spec("tensorboard") is None:
        raise DellError("--track tensorboard needs TensorBoard. Install DeLL with its `tensorboard` extra.")


class Tracker:
    """It writes nothing. Steps are those of learning, counted over the whole run."""

    def log(self, section: str, values: Json, step: int) -> None:
        pass

    def close(self) -> None:
        pass


class TensorBoard(Tracker):
    def __init__(self, run: Path, steps_done: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        # A lesson that was cut short starts again, so what it had logged is withdrawn.
        self.writer = SummaryWriter(run / FOLDER, purge_step=steps_done + 1 if steps_done else 0)

    def log(self, section: str, values: Json, step: int) -> None:
        for tag, value in _leaves(section, values):
            if isinstance(value, int | float):
                self.writer.add_scalar(tag, value, step)
            elif value is not None:
                self.writer.add_text(tag, "    " + " ".join(str(value).split()), step)  # Markdown leaves that as it is
        self.writer.flush()

    def close(self) -> None:
        self.writer.close()


def _leaves(tag: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _leaves(f"{tag}/{key}", each)
    else:
        yield tag, value
