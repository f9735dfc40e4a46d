"""`dell agent export`: an agent for a small device."""

import importlib.util
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch
from packaging.requirements import Requirement
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from dellcli.agent.deployed.stored import StoredRepertoire
from dellcli.agent.export.card import model_card
from dellcli.agent.export.reading import KIND, ExportManifest, Recogniser, is_export
from dellcli.agent.player import player_maker
from dellcli.agent.saved import SavedAgent
from dellcli.envs.console import colourless_levels
from dellcli.envs.screen import PAL_HEIGHT, SIZE
from dellcli.errors import DellError
from dellcli.interfaces import Encoder, Mapper
from dellcli.rl.qlearning.shared import SharedNetworkAgent
from dellcli.rl.recognising import QUERY_FRAMES
from dellcli.storage import files, store
from dellcli.storage.files import Json

CARD = "README.md"
REQUIREMENTS = "requirements.txt"
# Those of DeLL's own requirements that an exported agent imports.
NEEDED = (
    "filelock", "lazy-loader", "numba", "numpy", "pillow", "platformdirs", "pluggy", "psutil", "pydantic",
    "safetensors", "tomli",
)  # fmt: skip
OPSET = 18
TOLERANCE = 1e-3
TRACED = 8  # frames


def export_agent(folder: Path, out: Path) -> Json:
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise DellError("Exporting needs ONNX: pip install onnx onnxruntime onnxscript.")
    if not is_export(out) and any(not path.match(store.STORED) for path in files.contents(out)):
        raise DellError(f"{out} is not empty and holds no export. Choose another --out.")
    saved = SavedAgent.load(folder)
    _check_plays_without_torch(saved, folder)
    encoder, mapper = saved.agent.parts.encoder, saved.agent.parts.mapper
    if not saved.manifest.tasks:
        raise DellError(f"The agent in {folder} has learned nothing yet.")
    if encoder is None or mapper is None:
        raise DellError(f"The agent in {folder} has no mapper, so it cannot tell games apart. Use `load_player`.")
    if type(mapper).judge is not Mapper.judge or type(mapper).identify is not Mapper.identify:
        raise DellError("The mapper has a `judge` or an `identify` of its own, which cannot be exported.")

    settings = ExportManifest.model_validate(
        saved.manifest.model_dump(include={"system", "tasks"})
        | {"families": {task: each.family for task, each in saved.manifest.histories.items() if each.family != task}}
        | {"full_screen": saved.agent.full_screen, "query_frames": QUERY_FRAMES}
        | {"threshold": float(mapper.threshold), "margin": float(mapper.margin)}
    )
    graph = _graph(Recognition(encoder, mapper, len(settings.tasks)), settings)
    screens = StoredRepertoire(saved).games_by_screen()
    levels = {str(shape): colourless_levels(game) for shape, game in screens.items() if shape[0] >= PAL_HEIGHT}
    groups = {f"policy-{task}": saved.groups[f"policy-{task}"] for task in settings.tasks}
    groups["recogniser"] = {"graph": torch.frombuffer(bytearray(graph), dtype=torch.uint8)}
    groups["colourless"] = {shape: torch.from_numpy(table) for shape, table in levels.items()}
    megabytes = sum(map(store.size_in_bytes, groups.values())) / 1e6
    with files.locked(out):
        store.save(out, KIND, settings.model_dump(), groups, saved.encoder_hash())
        files.write_bytes(out / REQUIREMENTS, _requirements().encode())
        files.write_bytes(out / CARD, model_card(saved.manifest, megabytes).encode())
    tasks = [{"task": task} | label.model_dump() for task, label in settings.tasks.items()]
    return files.document(
        "exported", {"out": str(out), "card": str(out / CARD), "megabytes": megabytes, "tasks": tasks}
    )


def _check_plays_without_torch(saved: SavedAgent, folder: Path) -> None:
    system = saved.manifest.system
    if isinstance(saved.agent, SharedNetworkAgent):
        raise DellError(
            f"The agent in {folder} cannot be exported: its method, '{system.method}', keeps all games in one shared "
            "network, and an export needs a policy for each task."
        )
    try:
        player_maker(system)
    except DellError as error:
        raise DellError(f"The agent in {folder} cannot be exported, since an export has no torch. {error}") from None


class Recognition(nn.Module):
    def __init__(self, encoder: Encoder, mapper: Mapper, tasks: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.mapper = mapper
        self.tasks = tasks

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """uint8 (T, 84, 84) -> scores and familiarities, (T, tasks) each."""
        embeddings = self.encoder.embed(frames)
        familiarity = [self.mapper.familiarity(embeddings, task) for task in range(self.tasks)]
        return self.mapper.scores(embeddings), torch.stack(familiarity, 1)


class _StandIns(TorchFunctionMode):
    """For the two operations of mappers that the exporter lacks."""

    def __init__(self) -> None:
        super().__init__()
        self.inverses: list[Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        stand_ins: dict[Any, Any] = {torch.linalg.solve: self.solve, torch.cdist: self.cdist}
        return stand_ins.get(func, func)(*args, **kwargs or {})

    def solve(self, matrix: Tensor, right: Tensor) -> Tensor:
        """A mapper's matrix comes from its buffer, so its inverse is a constant.

        The exporter's tensors hold no numbers, so it takes the inverses that an ordinary pass has left, in turn.
        """
        is_traced = torch.compiler.is_compiling()
        inverse = self.inverses.pop(0) if is_traced else matrix.double().inverse().to(right.dtype)
        self.inverses.append(inverse)
        return inverse @ right

    def cdist(self, ones: Tensor, others: Tensor, p: float = 2.0, compute_mode: str = "") -> Tensor:
        return torch.linalg.vector_norm(ones.unsqueeze(-2) - others.unsqueeze(-3), p, dim=-1)


@torch.no_grad()
def _graph(recognition: Recognition, settings: ExportManifest) -> bytes:
    """It is tried on other frames than it was traced on, and on another number of them."""
    blocks = torch.randint(256, (TRACED + 3, 7, 7), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
    frames = blocks.repeat_interleave(SIZE // 7, 1).repeat_interleave(SIZE // 7, 2)
    traced, tried = frames[:TRACED], frames[TRACED:]
    try:
        graph = _as_onnx(recognition.eval(), traced)
        recogniser = Recogniser(graph, settings)
        outputs = recogniser.session.run(None, {"frames": tried.numpy()})
    except Exception as error:  # the exporter and the runtime have many kinds of their own
        cause = str(error.__cause__ or error)  # the exporter wraps it in advice for torch's developers
        raise DellError(f"The encoder or the mapper cannot be written as ONNX: {cause[:300]}") from None
    verdicts = recogniser.identify(tried.numpy()), recognition.mapper.identify(recognition.encoder.embed(tried))
    pairs = [*zip(outputs, recognition(tried), strict=True), tuple(map(astuple, verdicts))]
    if not all(np.allclose(ours, np.asarray(theirs), TOLERANCE, TOLERANCE) for ours, theirs in pairs):
        raise DellError("As ONNX, the encoder and the mapper give other answers than in torch, so nothing was written.")
    return graph


def _as_onnx(recognition: Recognition, frames: Tensor) -> bytes:
    with _quiet_exporter(), _StandIns():
        recognition(frames)  # for the inverses
        program = torch.onnx.export(
            recognition,
            (frames,),
            input_names=["frames"],
            dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}],
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # each holds a traceback, with this machine's paths
    return program.model_proto.SerializeToString()


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """It warns of torch's own affairs, about which the user can do nothing."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _requirements() -> str:
    own = [each for each in metadata.requires("dellcli") or () if Requirement(each).name in NEEDED]
    return "\n".join([*own, "onnxruntime>=1.20", ""])
