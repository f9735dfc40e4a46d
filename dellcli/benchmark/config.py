"""Everything about a benchmark run that can be decided, and refused, before it starts."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from dellcli.benchmark.estimate import episode_length, estimate_seconds
from dellcli.benchmark.records import PROTOCOL_VERSION
from dellcli.benchmark.references import Reference, read_references
from dellcli.benchmark.rehearsal import rehearse
from dellcli.benchmark.schedule import Schedule, draw_schedule, read_schedule, read_spec, spec_path
from dellcli.benchmark.tracking import require_tensorboard
from dellcli.config import AgentOptions, BenchFlags, StreamFlags
from dellcli.errors import DellError, validate
from dellcli.registry.catalogue import catalogue
from dellcli.registry.components import DEFAULT_METHOD, configure_component
from dellcli.storage import files, store, workfolder
from dellcli.storage.files import Json
from dellcli.training.config import TrainingConfig, configure_training

log = logging.getLogger(__name__)

BUDGET = {"learn_steps", "episodes"}
RULES = {"episode_steps", "switch", "references"}


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """An agent and its budget, with the schedule and the rules of one run."""

    training: TrainingConfig
    schedule: Schedule
    seed: int
    switch: str
    hints: bool
    baseline: bool
    matrix: bool
    track: str | None  # it changes no result, so it is not recorded
    overlap: list[str]
    references: dict[str, Reference] | None  # None stands for the shipped ones
    out: Path | None

    @property
    def config(self) -> Json:
        """As the report and the output folder record it."""
        given = {game: each.model_dump() for game, each in self.references.items()} if self.references else None
        return (
            self.training.describe()
            | {
                "protocol_version": PROTOCOL_VERSION,
                "alpha": len(self.schedule.games),
                "beta": len(self.schedule.sessions),
                "schedule": self.schedule.model_dump(),
                "seed": self.seed,
                "switch": self.switch,
                "hints": self.hints,
                "baseline": self.baseline,
                "references": given,
            }
            | ({"matrix": True} if self.matrix else {})
        )

    @property
    def label(self) -> str:
        return "".join(c if c.isalnum() else "-" for c in self.training.agent.method)

    @property
    def folder(self) -> Path:
        return self.out or workfolder.default_folder(self.label, self.config)

    @property
    def scoring_steps(self) -> int:
        return self.training.episodes * episode_length(self.training)

    @property
    def lessons(self) -> int:
        """As expected: unless every session learns, each game is learned once."""
        alpha = len(self.schedule.games)
        return (len(self.schedule.sessions) if self.switch == "always" else alpha) + self.baseline * (alpha - 1)

    @property
    def scorings(self) -> int:
        alpha, beta = len(self.schedule.games), len(self.schedule.sessions)
        return beta + alpha + self.baseline * (alpha - 1) + self.matrix * alpha * (self.lessons + 1)

    @property
    def expected_steps(self) -> int:
        return self.lessons * self.training.learn_steps + self.scorings * self.scoring_steps

    @property
    def estimated_minutes(self) -> float:
        games, sessions = self.schedule.names, len(self.schedule.sessions)
        seconds = estimate_seconds(
            self.training,
            games,
            sessions=sessions,
            lessons=self.lessons,
            scorings=self.scorings,
            probes={"auto": sessions - len(games), "score": sessions - 1}.get(self.switch, 0),
            minima=self.references is None,
        )
        return seconds / 60


def configure_run(flags: BenchFlags) -> RunConfig:
    return ready(draft_run(flags), flags.threads)


def ready(run: RunConfig, asked_threads: int | None) -> RunConfig:
    """A draft whose folder is settled, with every check that is left. A run that has an agent has passed them."""
    if not (run.folder / "agent" / store.MANIFEST).exists():
        rehearse(run.training, run.schedule.names)
    return replace(run, training=run.training.continuing(workfolder.started_threads(run.folder), asked_threads))


def check_folder(folder: Path, config: Json) -> None:
    """Refuse, without changing it, a folder that the run would refuse."""
    workfolder.check(folder, "bench", config)
    check_resumable(folder)


def check_resumable(folder: Path) -> None:
    manifest = folder / "agent" / store.MANIFEST
    if not manifest.exists() or (folder / workfolder.REPORT).exists() or workfolder.step_path(folder, "log").exists():
        return
    if not files.read_document(manifest, "agent").get("content", {}).get("log"):
        raise DellError(
            f"{folder} holds the agent of a finished run, whose report and log were deleted. "
            "Choose another --out to run it again."
        )


def draft_run(flags: BenchFlags) -> RunConfig:
    """All that the flags decide, with nothing built."""
    schedule = _schedule(flags)
    flags = _with_transfer(with_spec(flags))
    if flags.track:
        require_tensorboard()
    training = _with_presets_envs(configure_training(flags), flags).playing(schedule.names)
    switch, exposure = flags.switch or catalogue().method(training.agent.method).switch, training.exposure
    overlap = exposure.overlap(schedule.names, flags.allow_overlap)
    training.check_room(len(schedule.games if switch == "first" else schedule.sessions))
    if exposure.types and (lacking := {game.type for game in schedule.games} - set(exposure.types)):
        log.warning("Pretraining had no game of type %s.", ", ".join(sorted(lacking)))
    references = read_references(flags.references, schedule.names, flags.episode_steps) if flags.references else None
    return RunConfig(
        training=training,
        schedule=schedule,
        seed=flags.seed,
        switch=switch,
        hints=flags.hints,
        baseline=bool(flags.transfer) if flags.baseline is None else flags.baseline,
        matrix=flags.matrix,
        track=flags.track,
        overlap=overlap,
        references=references,
        out=flags.out,
    )


def with_spec(flags: BenchFlags) -> BenchFlags:
    """What the spec sets, where no flag does. Naming a preset sets the budget, and a stream plays whole episodes."""
    if not flags.spec:
        return flags
    own = read_spec(spec_path(flags.spec)).model_dump(include=BUDGET | RULES)
    overridden = BUDGET if flags.preset != "default" else set()
    if isinstance(flags, StreamFlags):
        overridden = overridden | {"episode_steps", "switch"}
        if own["episode_steps"]:  # its references are then for short episodes
            overridden.add("references")
    return flags.model_copy(update={name: own[name] for name in own.keys() - overridden if not getattr(flags, name)})


def _with_transfer(flags: BenchFlags) -> BenchFlags:
    """--transfer and --no-transfer set the agent's option of that name. An agent without it has nothing to turn off."""
    settings = flags.settings or {}
    if flags.transfer is None:
        return flags
    given = validate(AgentOptions, {"transfer": settings.get("agent.transfer", flags.transfer)}, "--set agent")
    if given.transfer != flags.transfer:
        raise DellError("agent.transfer is set one way, and --transfer/--no-transfer the other. Leave one out.")
    method = flags.method or DEFAULT_METHOD
    if "transfer" in catalogue().component("agent", catalogue().method(method).agent).options().model_fields:
        return flags.model_copy(update={"settings": settings | {"agent.transfer": flags.transfer}})
    if flags.transfer:
        raise DellError(f"The method '{method}' has no option for transfer. Leave out --transfer.")
    return flags


def _with_presets_envs(training: TrainingConfig, flags: BenchFlags) -> TrainingConfig:
    learner, envs = training.agent.learner, training.preset.envs
    chosen = "learner.envs" in (flags.settings or {}) or "envs" in catalogue().method(training.agent.method).set.get(
        "learner", {}
    )
    if not (envs and learner and "envs" in learner.options) or chosen:
        return training
    learner = configure_component("learner", learner.name, learner.options | {"envs": envs})
    return replace(training, agent=training.agent.model_copy(update={"learner": learner}))


def _schedule(flags: BenchFlags) -> Schedule:
    if flags.spec and (flags.alpha, flags.beta) != (None, None):
        raise DellError("A spec sets alpha and beta itself. Give --spec, or --alpha and --beta.")
    if flags.cycles and flags.beta is not None:
        raise DellError("--cycles sets the number of sessions itself. Leave out --beta.")
    if flags.spec:
        return read_schedule(spec_path(flags.spec), flags.schedule_seed, flags.cycles)
    alpha = 5 if flags.alpha is None else flags.alpha
    return draw_schedule(alpha, 2 * alpha if flags.beta is None else flags.beta, flags.schedule_seed, flags.cycles)
