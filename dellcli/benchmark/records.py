"""The session log and the benchmark's report. data/report.schema.json is generated from these."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from dellcli.agent.saved import Sizes
from dellcli.benchmark.references import Reference
from dellcli.benchmark.schedule import Schedule
from dellcli.config import AgentConfig
from dellcli.envs.budget import CurvePoint
from dellcli.storage.files import Json
from dellcli.training.checkpoints import Checkpoint

PROTOCOL_VERSION = 5

Reason = Literal["no policy", "unknown", "below minimum", "first visit", "always", "passed probe", "revisit"]


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, json_schema_serialization_defaults_required=True)


class Identification(Record):
    task: int | None
    known: bool
    confidence: float


class Baseline(Record):
    """The same lesson, given to an agent that knows nothing."""

    curve: list[CurvePoint]
    scores: list[float] = Field(min_length=1)
    checkpoints: list[Checkpoint] = []


class Session(Record):
    game: str
    mode: Literal["learn", "evaluate"]
    reason: Reason
    identity: Identification
    task: int  # the one that was scored
    probe_scores: list[float]
    scores: list[float] = Field(min_length=1)
    score_after_learning: float | None = None
    outcome: Literal["new", "replaced", "kept"] | None = None
    overwrote: str | None = None  # another game, if its policy was replaced
    curve: list[CurvePoint] = []
    checkpoints: list[Checkpoint] = []
    diagnostics: list[dict[str, Any]] = []
    baseline: Baseline | None = None
    learn_steps: int = 0
    learn_seconds: float = 0
    probe_steps: int | None = None  # None under protocol 1
    peak_mb: float | None = None  # of the process, during the lesson; None under protocol 1
    seconds: float
    inference_ms: float
    sizes: Sizes


class Closing(Record):
    game: str
    identity: Identification
    scores: list[float] = Field(min_length=1)


class MatrixRow(Record):
    """Every game's scores at one moment. The first row is random play, since the agent has no policy yet."""

    session: int | None  # the index of the lesson that it follows; None in the first row
    scores: dict[str, list[float]]


class Log(Record):
    identifies: bool
    full_screen: bool = False  # whether the agent asked for screens at their own size
    initial_sizes: Sizes
    sessions: list[Session] = []
    closing: list[Closing] = []
    matrix: list[MatrixRow] = []  # filled under --matrix

    @property
    def steps_learned(self) -> int:
        return sum(session.learn_steps for session in self.sessions)


class GameResult(Reference):
    name: str
    type: str
    final_score: float
    final_normalised: float | None
    excluded: str | None  # why it is left out of the normalised metrics
    mar_from_closing: bool
    human_normalised: float | None = None  # of the final score, where a human score is published
    weak_maximum: bool = False  # whether the final score passes it several times over


class Metrics(Record):
    MS: float
    MI: float
    LS: int
    MG: float
    BS: float
    BG: float
    MAR: list[float]
    TNMR: float | None
    final_TNMR: float | None
    final_TNMR_median: float | None
    forgetting: float | None
    identification_accuracy: float | None
    forward_transfer: float | None
    learn_steps: int
    learn_seconds: float
    # Reports of protocol 1 do not state these.
    missed_new: float | None = None
    false_unknown: float | None = None
    MG_kb: float | None = None
    BG_kb: float | None = None
    probe_steps: int | None = None
    peak_mb: float | None = None
    # These come from the matrix.
    backward_transfer: float | None = None
    isolated_forgetting: float | None = None
    zero_shot_transfer: float | None = None
    # Reports of protocols 1 and 2 do not state these.
    final_TNMR_trimmed: float | None = None
    plasticity_ratio: float | None = None
    # Reports of protocols 1 to 3 do not state this.
    atari_5_median: float | None = None
    # Reports of protocols 1 to 4 do not state these.
    steps_to_match: float | None = None
    revisit_gain: float | None = None


class RunConfig(Record, AgentConfig):
    """What the report of either kind of run says of the agent and the schedule."""

    model_config = ConfigDict(extra="allow")

    alpha: int
    beta: int
    schedule: Schedule
    seed: int
    learn_steps: int
    references: dict[str, Reference] | None  # None stands for the shipped ones
    weights: dict[str, Any]
    fingerprints: dict[str, str] = {}  # of source, and of files that options name
    behaviour: dict[str, int] = {}  # each built-in component's version, by "kind:name". One that is not listed has 1

    @property
    def screen(self) -> str:
        """A run on clean screens does not state it."""
        return str((self.model_extra or {}).get("screen", "clean"))

    @property
    def delay(self) -> int:
        """In frames. A run of sessions without one does not state it."""
        return int((self.model_extra or {}).get("delay", 0))

    @property
    def episode_steps(self) -> int | None:
        """A run of whole episodes does not state it."""
        return (self.model_extra or {}).get("episode_steps")


class Config(RunConfig):
    episodes: int
    switch: str
    hints: bool
    matrix: bool = False
    checkpoints: int = 0


class Report(Log):
    """What `dell bench` writes to report.json."""

    kind: ClassVar[str] = "report"

    format: Literal["dell-report"] = "dell-report"
    format_version: Literal[1] = 1
    protocol_version: int
    metrics: Metrics
    games: list[GameResult]
    overlap: list[str]  # benchmark games that pretraining saw
    config: Config
    provenance: dict[str, Any]
    sequential: bool = False  # whether it is a run of a sweep that adds seeds until there is a verdict


def report_schema() -> Json:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | Report.model_json_schema(mode="serialization")
