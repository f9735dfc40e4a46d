"""Everything about a benchmark run that can be decided, and refused, before it starts."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from dellcli import workfolder
from dellcli.agent.blueprint import check_overlap
from dellcli.agent.choice import Setup, set_up
from dellcli.benchmark.references import Reference, read_references
from dellcli.benchmark.schedule import Schedule, draw_schedule, read_schedule, spec_path
from dellcli.errors import DellError, suggest
from dellcli.files import Json
from dellcli.registry.catalogue import catalogue
from dellcli.registry.file import Switch

log = logging.getLogger(__name__)

# For estimates of time alone.
STEPS_PER_EPISODE = 1200
STEPS_PER_CORE_SECOND = {"light": 1000, "heavy": 250}


@dataclass(frozen=True, kw_only=True)
class Plan:
    setup: Setup
    schedule: Schedule
    seed: int
    switch: str
    hints: bool
    baseline: bool
    overlap: list[str]
    references: dict[str, Reference] | None  # None stands for the shipped ones
    out: Path | None

    @property
    def config(self) -> Json:
        given = {game: each.model_dump() for game, each in self.references.items()} if self.references else None
        return self.setup.describe() | {
            "alpha": len(self.schedule.games),
            "beta": len(self.schedule.sessions),
            "schedule": self.schedule.model_dump(),
            "seed": self.seed,
            "switch": self.switch,
            "hints": self.hints,
            "baseline": self.baseline,
            "references": given,
        }

    @property
    def folder(self) -> Path:
        label = "".join(c if c.isalnum() else "-" for c in self.setup.blueprint.system.method)
        return self.out or workfolder.default_folder(label, self.config)

    @property
    def scoring_steps(self) -> int:
        return self.setup.episodes * STEPS_PER_EPISODE

    @property
    def expected_steps(self) -> int:
        """If every game is learned once."""
        alpha, beta = len(self.schedule.games), len(self.schedule.sessions)
        lessons = 2 * alpha - 1 if self.baseline else alpha
        return lessons * self.setup.learn_steps + (beta + lessons) * self.scoring_steps

    @property
    def estimated_minutes(self) -> float:
        speed = STEPS_PER_CORE_SECOND["heavy" if self.setup.blueprint.heavy else "light"]
        return self.expected_steps / (speed * self.setup.threads**0.3) / 60


def plan_bench(
    *,
    alpha: int | None = None,
    beta: int | None = None,
    spec: Path | str | None = None,
    seed: int = 0,
    schedule_seed: int = 0,
    switch: str | None = None,
    transfer: bool | None = None,
    baseline: bool | None = None,
    hints: bool = False,
    references: Path | str | None = None,
    allow_overlap: bool = False,
    out: Path | str | None = None,
    **choices: Any,
) -> Plan:
    """The arguments are the flags of `dell bench`; `--set` is `settings`, a dictionary."""
    if spec and (alpha, beta) != (None, None):
        raise DellError("A spec sets alpha and beta itself. Give --spec, or --alpha and --beta.")
    if spec:
        schedule = read_schedule(spec_path(spec), schedule_seed)
    else:
        alpha = 5 if alpha is None else alpha
        schedule = draw_schedule(alpha, 2 * alpha if beta is None else beta, schedule_seed)
    if transfer is not None:
        choices["settings"] = {**(choices.get("settings") or {}), "agent.transfer": transfer}
    setup = set_up(**choices)
    system, exposure = setup.blueprint.system, setup.blueprint.exposure
    switch = switch or catalogue().method(system.method).switch
    if switch not in get_args(Switch):
        raise DellError(f"Unknown switch rule '{switch}'.{suggest(switch, get_args(Switch))}")
    overlap = check_overlap(exposure, schedule.names, allow_overlap)
    setup.blueprint.check_room(len(schedule.games if switch == "first" else schedule.sessions), setup.learn_steps)
    if exposure.types and (lacking := {game.type for game in schedule.games} - set(exposure.types)):
        log.warning("Pretraining had no game of type %s.", ", ".join(sorted(lacking)))
    return Plan(
        setup=setup,
        schedule=schedule,
        seed=seed,
        switch=switch,
        hints=hints,
        baseline=bool(transfer) if baseline is None else baseline,
        overlap=overlap,
        references=read_references(Path(references), schedule.names) if references else None,
        out=Path(out) if out else None,
    )
