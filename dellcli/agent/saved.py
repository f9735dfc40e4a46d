"""An agent together with what people know about it, and its folder on disk."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from dellcli.agent import store
from dellcli.agent.blueprint import Blueprint, assemble
from dellcli.agent.system import System
from dellcli.agent.weights import Exposure, state_hash
from dellcli.errors import DellError, validate
from dellcli.files import Json
from dellcli.interfaces import Agent, Learned, Tensors

FROZEN = ("encoder", "mapper")


class Label(BaseModel):
    """For people. The agent never sees it."""

    game: str
    score: float
    episodes: int
    learn_steps: int


class AgentManifest(BaseModel):
    system: System
    exposure: Exposure
    seed: int
    lessons: int = 0
    tasks: dict[int, Label] = {}
    # A benchmark run keeps its log here, so that the agent and the log advance in one write.
    log: Json = {}


def agent_folder(folder: Path) -> Path:
    """A benchmark run's folder stands for the agent in it."""
    return folder / "agent" if (folder / "agent" / store.MANIFEST).is_file() else folder


@dataclass
class SavedAgent:
    agent: Agent
    manifest: AgentManifest
    frozen: dict[str, Tensors] = field(repr=False)

    @classmethod
    def create(cls, blueprint: Blueprint, seed: int, device: str, threads: int) -> "SavedAgent":
        frozen = blueprint.frozen_states(seed, device, threads)
        manifest = AgentManifest(system=blueprint.system, exposure=blueprint.exposure, seed=seed)
        return cls(assemble(blueprint.system, frozen, seed, device), manifest, frozen)

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> "SavedAgent":
        """Components come from what is installed, by name. Nothing in the folder is ever run."""
        folder = agent_folder(folder)
        content, groups = store.load(folder, "agent")
        manifest = validate(AgentManifest, content, folder / store.MANIFEST)
        try:
            frozen = {name: groups.pop(name) for name in FROZEN if getattr(manifest.system, name)}
            saved = cls(assemble(manifest.system, frozen, manifest.seed, device), manifest, frozen)
            saved.agent.restore(groups)
        except KeyError as error:
            raise DellError(f"{folder} is incomplete: it lacks {error}.") from None
        if saved.encoder_hash() != content["encoder_hash"]:
            raise DellError(f"The policies in {folder} belong to another encoder than the one it holds.")
        return saved

    def save(self, folder: Path) -> None:
        groups = self.agent.tensors()
        if clash := groups.keys() & self.frozen.keys():
            raise DellError(f"An agent's own tensors cannot use the group name {clash.pop()!r}.")
        store.save(folder, "agent", self.manifest.model_dump(), self.frozen | groups, self.encoder_hash())

    def newborn(self) -> Agent:
        """The same agent before it had learned anything."""
        return assemble(self.manifest.system, self.frozen, self.manifest.seed, self.agent.parts.device)

    def encoder_hash(self) -> str | None:
        return state_hash(self.frozen["encoder"]) if "encoder" in self.frozen else None

    def game_of(self, task: int | None) -> str | None:
        return self.manifest.tasks[task].game if task in self.manifest.tasks else None

    def label(self, learned: Learned, label: Label) -> str | None:
        """Note a lesson. Returns the other game whose policy it replaced, if any."""
        before = self.game_of(learned.task)
        self.manifest.lessons += 1
        if learned.outcome == "kept":
            return None
        self.manifest.tasks[learned.task] = label
        return before if before != label.game else None

    def sizes(self) -> Json:
        """Measured from the tensors that are saved. A megabyte is 10**6 bytes."""
        groups = self.agent.tensors()
        buffer = store.size_in_bytes(groups.get("buffer", {}))
        total = sum(map(store.size_in_bytes, [*self.frozen.values(), *groups.values()]))
        return {"model_mb": (total - buffer) / 1e6, "buffer_kb": buffer / 1e3}
