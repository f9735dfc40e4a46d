"""An agent together with what people know about it, and its folder on disk."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from pydantic import BaseModel

from dellcli.agent.snapshot import Groups, Link, snapshot, with_repeats, without_repeats
from dellcli.agent.statistics import PlayStatistics
from dellcli.agent.weights import Exposure, freeze, state_hash
from dellcli.config import AgentConfig
from dellcli.errors import DellError, validate
from dellcli.interfaces import Agent, Encoder, Learned, Mapper, Parts, Tensors
from dellcli.registry.components import build, class_of, options_of
from dellcli.runtime import compute
from dellcli.runtime.seeds import derive
from dellcli.storage import store
from dellcli.storage.files import Json
from dellcli.storage.manifest import agent_folder

FROZEN = ("encoder", "mapper")


class Label(BaseModel):
    """For people. The agent never sees it."""

    game: str
    score: float | None  # None if no episode ended in a lesson that was never scored
    episodes: int
    learn_steps: int
    while_learning: bool = False  # whether those episodes were the lesson's last, and not the stored policy's


class History(BaseModel):
    family: int  # the first of the tasks that look like this one
    spent: int | None = None  # the steps that its lesson has had, while that is unfinished
    conduct: PlayStatistics | None = None


class Sizes(BaseModel, allow_inf_nan=False):
    model_mb: float
    buffer_kb: float


class AgentManifest(BaseModel):
    system: AgentConfig
    exposure: Exposure
    seed: int
    lessons: int = 0
    tasks: dict[int, Label] = {}
    histories: dict[int, History] = {}  # of the tasks that it has learned or played as it went
    shared: list[Link] = []
    # A benchmark run keeps its log here, so that the agent and the log advance in one write.
    log: Json = {}

    def history(self, task: int) -> History:
        return self.histories.get(task) or History(family=task)


def assemble(config: AgentConfig, states: dict[str, Tensors], seed: int, device: str) -> Agent:
    """An agent that has learned nothing yet."""
    encoder: Encoder | None = None
    mapper: Mapper | None = None
    with compute.seeded(derive(seed, "agent")):
        if config.encoder:
            encoder = build(config.encoder)
            assert encoder is not None
            freeze(encoder, states["encoder"], device)
            if config.mapper:
                mapper = build(config.mapper, encoder.embedding_size)
                assert mapper is not None
                freeze(mapper, states["mapper"], "cpu")
        learner = build(config.learner, encoder, device) if config.learner else None
        if learner and config.network:
            learner.use_network(config.network.name, class_of(config.network), options_of(config.network))
        parts = Parts(
            encoder=encoder,
            mapper=mapper,
            selector=partial(build, config.selector) if config.selector else None,
            learner=learner,
            strategies={each.name: build(each) for each in config.strategies},
            seed=seed,
            device=device,
        )
        return build(config.agent, parts)


@dataclass
class SavedAgent:
    """The stored tensors are the agent. Whatever plays or learns is a copy restored from them."""

    manifest: AgentManifest
    frozen: Groups = field(repr=False)  # the encoder's and the mapper's weights
    device: str = "cpu"
    learned: Groups | None = field(default=None, repr=False)  # None until it has had a lesson

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> "SavedAgent":
        """Components come from what is installed, by name. Nothing in the folder is ever run."""
        folder = agent_folder(folder)
        content, groups = store.load(folder, "agent")
        manifest = validate(AgentManifest, content, folder / store.MANIFEST)
        try:
            frozen = {name: groups.pop(name) for name in FROZEN if getattr(manifest.system, name)}
            saved = cls(manifest, frozen, device, with_repeats(groups, manifest.shared))
            saved.agent = saved.restore()
        except KeyError as error:
            raise DellError(f"{folder} is incomplete: it lacks {error}.") from None
        if saved.encoder_hash() != content["encoder_hash"]:
            raise DellError(f"The policies in {folder} belong to another encoder than the one it holds.")
        return saved

    def save(self, folder: Path) -> None:
        groups, self.manifest.shared = without_repeats(self.groups)
        store.save(folder, "agent", self.manifest.model_dump(), self.frozen | groups, self.encoder_hash())

    def restore(self) -> Agent:
        """A new copy. Nothing that happens to it lasts, unless it is given to `keep`."""
        agent = assemble(self.manifest.system, self.frozen, self.manifest.seed, self.device)
        if self.learned is not None:
            with compute.seeded(derive(self.manifest.seed, "restore")):
                agent.restore(snapshot(self.learned))
        return agent

    @cached_property
    def agent(self) -> Agent:
        """One lasting copy, for play that is not scored and for facts such as `full_screen`."""
        return self.restore()

    @property
    def groups(self) -> Groups:
        return snapshot(self.agent.tensors()) if self.learned is None else self.learned

    def keep(self, agent: Agent) -> None:
        """Store what a copy has learned."""
        self.check_frozen(agent)
        groups = snapshot(agent.tensors())
        if clash := groups.keys() & self.frozen.keys():
            raise DellError(f"An agent's own tensors cannot use the group name {clash.pop()!r}.")
        self.learned = groups
        vars(self).pop("agent", None)

    def check_frozen(self, agent: Agent) -> None:
        for name, tensor in agent.parts.encoder.state_dict().items() if agent.parts.encoder else ():
            if name not in self.frozen["encoder"] or not tensor.equal(self.frozen["encoder"][name].to(tensor)):
                raise DellError(
                    f"The agent changed the frozen encoder's '{name}', so what is stored would not play as it learned. "
                    "To fine-tune, train a copy of the encoder and store that with the policy."
                )

    def untrained_copy(self) -> "SavedAgent":
        """The same agent before it had learned anything."""
        manifest = self.manifest.model_copy(update={"lessons": 0, "tasks": {}, "histories": {}, "log": {}})
        return SavedAgent(manifest, self.frozen, self.device)

    def policy_hash(self, task: int) -> str:
        """Of all the tensors that the task's actor depends on."""
        groups = self.agent.policy_groups(task) or self.groups
        return ",".join(f"{group}:{state_hash(self.groups[group])}" for group in groups)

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
        if history := self.manifest.histories.get(learned.task):  # it was another policy's
            self.manifest.histories[learned.task] = History(family=history.family)
        return before if before != label.game else None

    def sizes(self) -> Sizes:
        """Measured from the tensors that are saved. A megabyte is 10**6 bytes."""
        groups, _ = without_repeats(self.groups)
        buffer = store.size_in_bytes(groups.get("buffer", {}))
        total = sum(map(store.size_in_bytes, [*self.frozen.values(), *groups.values()]))
        return Sizes(model_mb=(total - buffer) / 1e6, buffer_kb=buffer / 1e3)
