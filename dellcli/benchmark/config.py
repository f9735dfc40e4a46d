"""From the flags of `dell bench` to a run. All that can be refused before it starts is refused here."""

import logging
from dataclasses import replace
from typing import Any

from dellcli.agent.set_up import with_screen_found
from dellcli.benchmark.meanings import NO_MAXIMUM
from dellcli.benchmark.references import Reference, read_references
from dellcli.benchmark.rehearsal import rehearse
from dellcli.benchmark.run import Run
from dellcli.benchmark.schedule import Schedule, draw_schedule, read_schedule, read_spec, spec_path
from dellcli.benchmark.session import Rules
from dellcli.benchmark.session_run import SessionRun
from dellcli.benchmark.stream_run import StreamRun
from dellcli.benchmark.transfer import USUAL_CHECKPOINTS
from dellcli.config import AgentOptions, BenchFlags, SessionFlags
from dellcli.errors import DellError, validate
from dellcli.registry.catalogue import catalogue
from dellcli.registry.components import DEFAULT_METHOD, configure_component
from dellcli.storage import store, workfolder
from dellcli.training.config import TrainingConfig, configure_training

log = logging.getLogger(__name__)

BUDGET = {"learn_steps", "episodes"}
SET_BY_A_SPEC = BUDGET | {"episode_steps", "switch", "baseline", "checkpoints", "references"}


def configure_run(flags: BenchFlags) -> Run:
    return ready(draft_run(flags), flags.threads)


def ready(run: Run, asked_threads: int | None) -> Run:
    """Settle a draft's folder, and make the checks that are left. A run that has an agent has passed them."""
    run = replace(run, out=run.folder)
    if not (run.home / store.MANIFEST).exists():
        rehearse(run.training, run.schedule.names)
    return replace(run, training=run.training.continuing(workfolder.started_threads(run.folder), asked_threads))


def draft_run(flags: BenchFlags) -> Run:
    """All that the flags decide."""
    schedule = _schedule(flags)
    flags = _with_transfer(with_spec(flags))
    references = read_references(flags.references, schedule.names, flags.episode_steps) if flags.references else None
    return run_of(flags, schedule, references)


def run_of(flags: BenchFlags, schedule: Schedule, references: dict[str, Reference] | None) -> Run:
    training = _with_presets_envs(configure_training(flags), flags).playing(schedule.names)
    exposure = training.exposure
    run = _of_its_kind(
        flags,
        training,
        schedule=schedule,
        seed=flags.seed,
        overlap=exposure.overlap(schedule.names, flags.allow_overlap),
        references=references,
        out=flags.out,
    )
    run.check()
    if exposure.types and (lacking := {game.type for game in schedule.games} - set(exposure.types)):
        log.warning("Pretraining had no game of type %s.", ", ".join(sorted(lacking)))
    return run


def _of_its_kind(flags: BenchFlags, training: TrainingConfig, **shared: Any) -> Run:
    if flags.stream:
        visit_steps = flags.visit_steps or training.learn_steps
        return StreamRun(training=training, visit_steps=visit_steps, realtime=flags.realtime, **shared)
    training = replace(training, capture=with_screen_found(training.capture, shared["schedule"].sessions[0]))
    switch = flags.switch or catalogue().method(training.agent.method).switch
    rules = Rules(switch=switch, hints=flags.hints, baseline=False, checkpoints=0)
    run = SessionRun(training=training, rules=rules, matrix=flags.matrix, track=flags.track, **shared)
    baseline = _wants_baseline(flags, run)
    checkpoints = USUAL_CHECKPOINTS * baseline if flags.checkpoints is None else flags.checkpoints
    return replace(run, rules=rules._replace(baseline=baseline, checkpoints=checkpoints))


def _wants_baseline(flags: BenchFlags, run: Run) -> bool:
    """Lessons from nothing nearly double the learning, and give no forward transfer without a maximum."""
    if flags.baseline is None:
        return bool(flags.transfer) and run.has_maximum
    if flags.baseline and not run.has_maximum:
        raise DellError(f"--baseline measures transfer in normalised scores, and {NO_MAXIMUM}")
    return flags.baseline


def with_spec(flags: BenchFlags) -> BenchFlags:
    """Add what the spec sets, where no flag does. Naming a preset sets the budget."""
    if not flags.spec:
        return flags
    spec = read_spec(spec_path(flags.spec))
    taken = {name for name in SET_BY_A_SPEC if getattr(flags, name) is None}
    if flags.preset != "default":
        taken -= BUDGET
    if flags.stream:
        taken -= SessionFlags.model_fields.keys()
    if flags.stream and spec.episode_steps:  # its references are for short episodes, and a stream plays whole ones
        taken.discard("references")
    return flags.model_copy(update=spec.model_dump(include=taken))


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
    set_by_method = catalogue().method(training.agent.method).set.get("learner", {})
    chosen = "learner.envs" in (flags.settings or {}) or "envs" in set_by_method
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
