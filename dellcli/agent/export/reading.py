"""What `dell agent export` wrote, played with ONNX Runtime, NumPy and Numba."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

from dellcli.agent.player import player_maker
from dellcli.config import AgentConfig, ComponentConfig
from dellcli.envs.screen import spread
from dellcli.errors import DellError, validate
from dellcli.recognition import Identity, vote
from dellcli.rl.player.player import Player
from dellcli.storage import manifest

KIND = "export"


class ExportedTask(BaseModel):
    game: str
    score: float | None
    episodes: int
    learn_steps: int


class ExportManifest(BaseModel):
    """Its groups are `policy-N`, `recogniser` with the bytes of an ONNX `graph`, and `colourless`."""

    system: AgentConfig
    tasks: dict[int, ExportedTask]
    families: dict[int, int] = {}  # for a task that looks like an earlier one, the first of those
    full_screen: bool
    query_frames: int
    threshold: float
    margin: float


def is_export(folder: Path) -> bool:
    path = folder / manifest.MANIFEST
    return path.is_file() and f'"format": "dell-{KIND}"'.encode() in path.read_bytes()


def describe_export(folder: Path) -> dict[str, Any]:
    """Its buffer is part of the graph, and so counts towards the model."""
    content, groups = manifest.read(folder, KIND, safetensors.numpy.load)
    settings = validate(ExportManifest, content, folder)
    tasks = [{"task": task} | label.model_dump() for task, label in settings.tasks.items()]
    size = sum(array.nbytes for group in groups.values() for array in group.values())
    return {"system": settings.system.model_dump(), "tasks": tasks, "model_mb": size / 1e6, "export": True}


class Recogniser:
    """The encoder and the mapper as one graph, from 84x84 frames to each task's score and familiarity in each."""

    def __init__(self, graph: bytes, settings: ExportManifest) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise DellError("An exported agent needs ONNX Runtime: pip install onnxruntime.") from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        self.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self.settings = settings

    def identify(self, frames: np.ndarray) -> Identity:
        settings = self.settings
        scores, familiarity = self.session.run(None, {"frames": spread(frames, settings.query_frames)})
        return Identity.of(*vote(scores, lambda task: familiarity[:, task]), settings.threshold, settings.margin)


class ExportedRepertoire:
    def __init__(self, folder: Path) -> None:
        content, groups = manifest.read(folder, KIND, safetensors.numpy.load)
        self.__setstate__((validate(ExportManifest, content, folder), groups))

    def __getstate__(self) -> Any:
        return self.settings, self.groups

    def __setstate__(self, state: tuple[ExportManifest, dict[str, dict[str, np.ndarray]]]) -> None:
        self.settings, self.groups = state
        self.full_screen = self.settings.full_screen
        self._recogniser = Recogniser(self.groups["recogniser"]["graph"].tobytes(), self.settings)
        self._make_player = player_maker(self.settings.system)

    @property
    def detector(self) -> ComponentConfig | None:
        return self.settings.system.detector

    @property
    def tasks(self) -> list[int]:
        return list(self.settings.tasks)

    def identify(self, frames: np.ndarray) -> Identity:
        identity = self._recogniser.identify(frames)
        assert identity.task is not None
        return replace(identity, task=self.settings.families.get(identity.task, identity.task))

    def actor(self, task: int, seed: int) -> Player:
        return self._make_player(self.groups, task, seed)

    def game_of(self, task: int | None) -> str | None:
        return None if task is None else self.settings.tasks[task].game

    def colourless_levels(self, shape: tuple[int, ...]) -> np.ndarray | None:
        return self.groups["colourless"].get(str(shape))
