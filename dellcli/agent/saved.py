"""An agent together with what people know about it, and its folder on disk."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from dellcli.agent.experience import Experience, Milestone
from dellcli.agent.labels import History, Label, name_holders
from dellcli.agent.snapshot import Groups, Link, snapshot, with_repeats, without_repeats
from dellcli.agent.weights import Exposure, freeze, state_hash
from dellcli.config import AgentConfig, ComponentConfig
from dellcli.errors import DellError, validate
from dellcli.interfaces import Agent, Encoder, Learned, Mapper, Parts, Tensors
from dellcli.recognition import Identity
from dellcli.registry.catalogue import catalogue
from dellcli.registry.components import build, class_of, options_of
from dellcli.runtime import compute
from dellcli.runtime.seeds import derive
from dellcli.storage import files, store, workfolder
from dellcli.storage.files import Json
from dellcli.storage.manifest import agent_folder

FROZEN = ("encoder", "mapper")
DRAFT, CONTENDER = "draft/", "contender/"  # they start the names of the groups that hold such policies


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
    experience: dict[int, Experience] = {}
    shared: list[Link] = []
    # A benchmark run keeps its log here, so that the agent and the log advance in one write.
    log: Json = {}

    def history(self, task: int) -> History:
        return self.histories.get(task) or History(family=task)

    def experience_of(self, task: int) -> Experience:
        """An agent that was stored without any has had its last lesson at least."""
        if task not in self.experience:
            label = self.tasks[task]
            steps = self.history(task).spent or label.learn_steps
            self.experience[task] = Experience(steps=steps, tried_at=steps)
            if label.score is not None:
                first = Milestone(steps=label.learn_steps, score=label.score, episodes=label.episodes)
                self.experience[task].milestones.append(first)
        return self.experience[task]

    def members(self, family: int) -> list[int]:
        return [task for task in sorted(self.tasks) if self.history(task).family == family]

    def task_named(self, game: str) -> int | None:
        return name_holders(self.tasks, self.histories).get(game)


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


def _check_installed(system: AgentConfig, folder: Path) -> None:
    for part in system.components():
        if part.name not in catalogue().components.get(part.kind, ()):
            raise DellError(
                f"Unknown {part.kind} '{part.name}': {folder} was made with it{_origin(part, folder)}. "
                "Name its registry file with --registry or DELL_REGISTRY, or install its plugin."
            )


def _origin(part: ComponentConfig, folder: Path) -> str:
    """The registry file or the package, which only the report of a run's agent records."""
    try:
        report = files.read_document(folder.parent / workfolder.REPORT, "report")
        return f", from {report['provenance']['plugins'][f'{part.kind}:{part.name}']}"
    except (DellError, KeyError):
        return ""


def _take(groups: Groups, prefix: str) -> Groups:
    return {name.removeprefix(prefix): groups.pop(name) for name in list(groups) if name.startswith(prefix)}


@dataclass
class SavedAgent:
    """The stored tensors are the agent. Whatever plays or learns is a copy restored from them."""

    manifest: AgentManifest
    frozen: Groups = field(repr=False)  # the encoder's and the mapper's weights
    device: str = "cpu"
    learned: Groups | None = field(default=None, repr=False)  # None until it has had a lesson
    # The policies that learning goes on from, which have yet to play better than the stored ones.
    drafts: Groups = field(default_factory=dict, repr=False)
    contenders: Groups = field(default_factory=dict, repr=False)  # drafts as they were when a loop put them on trial

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> "SavedAgent":
        """Components come from what is installed, by name. Nothing in the folder is ever run."""
        folder = agent_folder(folder)
        content, groups = store.load(folder, "agent")
        manifest = validate(AgentManifest, content, folder / store.MANIFEST)
        _check_installed(manifest.system, folder)
        try:
            frozen = {name: groups.pop(name) for name in FROZEN if getattr(manifest.system, name)}
            groups = with_repeats(groups, manifest.shared)
            saved = cls(manifest, frozen, device, groups, _take(groups, DRAFT), _take(groups, CONTENDER))
            saved.agent = saved.restore()
        except KeyError as error:
            raise DellError(f"{folder} is incomplete: it lacks {error}.") from None
        if saved.encoder_hash() != content["encoder_hash"]:
            raise DellError(f"The policies in {folder} belong to another encoder than the one it holds.")
        return saved

    def save(self, folder: Path) -> None:
        groups, self.manifest.shared = self._stored_groups()
        store.save(folder, "agent", self.manifest.model_dump(), self.frozen | groups, self.encoder_hash())

    def _stored_groups(self) -> tuple[Groups, list[Link]]:
        drafts = {DRAFT + name: group for name, group in self.drafts.items()}
        contenders = {CONTENDER + name: group for name, group in self.contenders.items()}
        return without_repeats(self.groups | drafts | contenders)

    def restore(self) -> Agent:
        """A new copy. Nothing that happens to it lasts, unless it is given to `keep`."""
        agent = assemble(self.manifest.system, self.frozen, self.manifest.seed, self.device)
        if self.learned is not None:
            with compute.seeded(derive(self.manifest.seed, "restore")):
                agent.restore(snapshot(self.learned))
        return agent

    def restore_draft(self, task: int) -> Agent:
        """A new copy in which the task's draft, if it has one, takes the place of its policy."""
        return replace(self, learned=self.groups | self._of_task(self.drafts, task)).restore()

    def restore_contender(self, task: int) -> Agent:
        return replace(self, learned=self.groups | self._of_task(self.contenders, task)).restore()

    def can_hold_back(self, task: int) -> bool:
        """Whether the task has a policy of its own, which can stay while a draft learns."""
        return self.agent.policy_per_task and self.agent.identifies and bool(self.agent.policy_groups(task))

    def keep_draft(self, agent: Agent, task: int) -> None:
        tensors = agent.tensors()
        self.drafts = self.drafts | snapshot({name: tensors[name] for name in agent.policy_groups(task) or []})

    def drop_draft(self, task: int) -> None:
        self.drafts = self._without_task(self.drafts, task)

    def put_on_trial(self, task: int) -> None:
        self.contenders = self.contenders | self._of_task(self.drafts, task)

    def drop_contender(self, task: int) -> None:
        self.contenders = self._without_task(self.contenders, task)

    def _of_task(self, groups: Groups, task: int) -> Groups:
        return {name: groups[name] for name in self.agent.policy_groups(task) or [] if name in groups}

    def _without_task(self, groups: Groups, task: int) -> Groups:
        own = self._of_task(groups, task) if groups else {}
        return {name: group for name, group in groups.items() if name not in own}

    def identify(self, frames: np.ndarray) -> Identity:
        """The mapper cannot tell a family's tasks apart, so a later one never takes the place of the first."""
        identity = self.agent.identify(frames)
        if identity.task is None:
            return identity
        return replace(identity, task=self.manifest.history(identity.task).family)

    @cached_property
    def agent(self) -> Agent:
        """One lasting copy, for play that is not scored and for facts such as `full_screen`."""
        return self.restore()

    @property
    def groups(self) -> Groups:
        return snapshot(self.agent.tensors()) if self.learned is None else self.learned

    def keep(self, agent: Agent, but_for: int | None = None) -> None:
        """Store what a copy has learned. The task `but_for` keeps the policy that it has."""
        self.check_frozen(agent)
        groups = snapshot(agent.tensors())
        if but_for is not None:
            groups |= self._of_task(self.groups, but_for)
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
        manifest = self.manifest.model_copy(
            update={"lessons": 0, "tasks": {}, "histories": {}, "experience": {}, "log": {}}
        )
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
        self.drop_draft(learned.task)
        if history := self.manifest.histories.get(learned.task):  # it was another policy's
            self.manifest.histories[learned.task] = History(family=history.family)
        return before if before != label.game else None

    def sizes(self) -> Sizes:
        """Measured from the tensors that are saved. A megabyte is 10**6 bytes."""
        groups, _ = self._stored_groups()
        buffer = store.size_in_bytes(groups.get("buffer", {}))
        total = sum(map(store.size_in_bytes, [*self.frozen.values(), *groups.values()]))
        return Sizes(model_mb=(total - buffer) / 1e6, buffer_kb=buffer / 1e3)
