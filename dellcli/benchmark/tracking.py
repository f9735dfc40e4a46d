"""`--track`: a run's figures, written as they happen."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dellcli.errors import DellError
from dellcli.storage.files import Json

FOLDER = "tensorboard"
AFTER_SESSIONS = ("scores/", "sizes/", "final_scores/")  # the tags that are logged once work is saved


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
    """It shows one value for each step of a tag, so a value at a step that is taken moves to the next free one."""

    def __init__(self, run: Path, steps_done: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self.last_steps = _saved_steps(run / FOLDER) if steps_done else {}
        # A lesson that was cut short starts again, so what it had logged is withdrawn.
        saved_until = max([steps_done, *self.last_steps.values()])
        self.writer = SummaryWriter(run / FOLDER, purge_step=saved_until + 1 if steps_done else 0)

    def log(self, section: str, values: Json, step: int) -> None:
        for tag, value in leaves(section, values):
            if value is None:
                continue
            free = self.last_steps[tag] = max(step, self.last_steps.get(tag, -1) + 1)
            if isinstance(value, int | float):
                self.writer.add_scalar(tag, value, free)
            else:
                self.writer.add_text(tag, "    " + " ".join(str(value).split()), free)  # Markdown leaves that as it is
        self.writer.flush()

    def close(self) -> None:
        self.writer.close()


def _saved_steps(folder: Path) -> dict[str, int]:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    if not folder.exists():  # the run began without --track
        return {}
    events = EventAccumulator(str(folder)).Reload()
    tags = [tag for tag in events.Tags()["scalars"] if tag.startswith(AFTER_SESSIONS)]
    return {tag: max((event.step for event in events.Scalars(tag)), default=-1) for tag in tags}


def leaves(tag: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The values of nested dictionaries, each under its path."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from leaves(f"{tag}/{key}", each)
    else:
        yield tag, value
