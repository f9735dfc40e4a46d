"""The runner: it starts or resumes a run of either kind, and makes its report."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from dellcli.agent.saved import SavedAgent
from dellcli.benchmark.meanings import Need
from dellcli.benchmark.metrics import References
from dellcli.benchmark.records import Record
from dellcli.benchmark.references import Reference, can_normalise, default_references, with_human_maxima
from dellcli.benchmark.reports import AnyReport
from dellcli.benchmark.schedule import Schedule
from dellcli.errors import DellError, validate
from dellcli.job import Job
from dellcli.runtime import compute
from dellcli.storage import files, store, workfolder
from dellcli.storage.files import Json
from dellcli.training.config import TrainingConfig
from dellcli.training.new_agent import new_agent

History = TypeVar("History", bound=Record)


@dataclass(frozen=True, kw_only=True)
class Run(ABC, Generic[History]):
    """An agent, its budget and a schedule. A subclass is a kind of run, and says how the schedule is played."""

    command: ClassVar[str]
    folder_prefix: ClassVar[str] = ""
    log_type: ClassVar[type[Any]]
    report_type: ClassVar[type[AnyReport]]

    training: TrainingConfig
    schedule: Schedule
    seed: int
    overlap: list[str]
    references: dict[str, Reference] | None  # None stands for the shipped ones
    out: Path | None

    @property
    def config(self) -> Json:
        """As the report and the output folder record it. Each kind adds its own rules."""
        given = {game: each.model_dump() for game, each in self.references.items()} if self.references else None
        return self.training.describe() | {
            "alpha": len(self.schedule.games),
            "beta": len(self.schedule.sessions),
            "schedule": self.schedule.model_dump(),
            "seed": self.seed,
            "references": given,
        }

    @property
    def folder(self) -> Path:
        method = "".join(c if c.isalnum() else "-" for c in self.training.agent.method)
        return self.out or workfolder.default_folder(self.folder_prefix + method, self.config)

    @property
    def home(self) -> Path:
        """The agent's folder."""
        return self.folder / "agent"

    @property
    def has_maximum(self) -> bool:
        """Whether any of its games will get a normalised score."""
        if self.references:
            return any(not reference.flaw() for reference in self.references.values())
        return any(can_normalise(game, self.training.episode_steps) for game in self.schedule.names)

    @property
    def metrics(self) -> set[str]:
        """The names of those that its report states, or that follow from them."""
        stated: Any = self.report_type.model_fields["metrics"].annotation
        return {*stated.model_fields, "total_mb", "human_normalised"}

    @property
    @abstractmethod
    def offers(self) -> set[Need]:
        """What it has of the things that some metrics need."""

    @property
    @abstractmethod
    def estimated_minutes(self) -> float: ...

    @abstractmethod
    def check(self) -> None:
        """Refuse what this kind of run cannot do."""

    @abstractmethod
    def new_log(self, saved: SavedAgent) -> History: ...

    @abstractmethod
    def play(self, saved: SavedAgent, history: History, references: References) -> None:
        """Play what `history` still lacks. Save the agent in `home` as it goes, with the log in its manifest."""

    @abstractmethod
    def report(self, history: History, references: References, envelope: Json) -> AnyReport: ...


def run_benchmark(run: Run, on_report: Callable[[AnyReport], None]) -> AnyReport:
    """Run or resume. `on_report` is called before report.json is written, which marks the run as finished."""
    training = run.training

    def work(envelope: Json) -> Json:
        _check_resumable(run)
        references = run.references or with_human_maxima(
            default_references(run.schedule.names, training.threads, training.episode_steps)
        )
        with compute.torch_threads(training.torch_threads):
            history = workfolder.once_as(run.log_type, run.folder, "log", lambda: _start_or_resume(run, references))
        _drop_log(run.home)
        sources = sorted({each.max_source for each in references.values() if each.max_source})
        envelope["provenance"] |= {"weights": run.config["weights"], "references": sources}
        report = run.report(history, references, envelope)
        on_report(report)
        return report.model_dump(mode="json")

    plugin_environments = [each for each in training.environments if each.name != "atari"]
    job = Job(
        command=run.command,
        report_format=run.report_type.kind,
        config=run.config,
        folder=run.folder,
        components=[*training.agent.components(), *plugin_environments],
        device=training.device,
    )
    return validate(run.report_type, job.run(work), run.folder / workfolder.REPORT)


def _start_or_resume(run: Run[History], references: References) -> History:
    if (run.home / store.MANIFEST).exists():
        saved = SavedAgent.load(run.home, run.training.device)
        history = run.log_type.model_validate(saved.manifest.log)
    else:
        saved = new_agent(run.training, run.seed)
        history = run.new_log(saved)
    run.play(saved, history, references)
    return history


def _drop_log(home: Path) -> None:
    """Take the run's log out of the agent, which is then free to go on learning."""
    with files.locked(home):
        saved = SavedAgent.load(home)
        saved.manifest.log = {}
        saved.save(home)


def check_folder(run: Run, config: Json) -> None:
    """Refuse, without changing it, a folder that a run of this config would refuse."""
    workfolder.check(run.folder, run.command, config)
    _check_resumable(run)


def _check_resumable(run: Run) -> None:
    manifest = run.home / store.MANIFEST
    has_played = (run.folder / workfolder.REPORT).exists() or workfolder.step_path(run.folder, "log").exists()
    if has_played or not manifest.exists():
        return
    if not files.read_document(manifest, "agent").get("content", {}).get("log"):
        raise DellError(
            f"{run.folder} holds the agent of a finished run, whose report and log were deleted. "
            "Choose another --out to run it again."
        )
