"""Typed settings: the options of components, and the flags of commands. Nothing here imports torch."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

KINDS = ("encoder", "mapper", "selector", "learner", "network", "detector", "agent")  # an agent has one of each at most
PLUGIN_KINDS = (*KINDS, "strategy", "environment")

Switch = Literal["auto", "score", "first", "always"]
Screen = Literal["clean", "video", "camera", "window"]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Count = Annotated[int, Field(ge=1)]
Episodes = Annotated[int, Field(ge=1, le=10_000)]
EpisodeSteps = Annotated[int, Field(ge=1, le=27_000)]  # the protocol's own limit is the longest
CheckpointCount = Annotated[int, Field(ge=0, le=100)]
THOUSANDS = re.compile(r"\+?[1-9]\d*([.,'\s]\d{3})+")


def _listed(given: Any) -> Any:
    return re.split(r"[,\s]+", given.strip("()[] ")) if isinstance(given, str) else given


def _read_box(given: Any) -> Any:
    box = _listed(given)
    if isinstance(box, list | tuple) and len(box) != 4:
        raise ValueError("give four numbers, LEFT,TOP,RIGHT,BOTTOM")
    return box


def _check_box(box: tuple[int, int, int, int]) -> tuple[int, int, int, int]:
    if not (0 <= box[0] < box[2] and 0 <= box[1] < box[3]):
        raise ValueError("LEFT,TOP,RIGHT,BOTTOM are edges, so RIGHT must exceed LEFT, and BOTTOM must exceed TOP")
    return box


Box = Annotated[tuple[int, int, int, int], BeforeValidator(_read_box), AfterValidator(_check_box)]


def plural(kind: str) -> str:
    """As in the names of hooks, and of a registry file's tables."""
    return kind.replace("strategy", "strategie") + "s"


class Options(BaseModel):
    """The base of a plugin's options.

    Subclass this and add fields with defaults. `--set` reaches them and reports record them.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_thousands(cls, given: Any, info: ValidationInfo) -> Any:
        """As a whole number, pydantic would read the text `100.000` as 100."""
        annotation = cls.model_fields[str(info.field_name)].annotation
        parts = _listed(given) if annotation == Box | None else given
        for text in parts if isinstance(parts, list | tuple) else [parts]:
            grouped = isinstance(text, str) and THOUSANDS.fullmatch(text.strip())
            if grouped and _is_whole(annotation):
                digits = "".join(filter(str.isdecimal, text))
                raise ValueError(f"{text} seems to have a separator of thousands. Write digits alone, as in {digits}")
        return given


def _is_whole(annotation: Any) -> bool:
    """Whether a type holds whole numbers, and neither fractions nor text."""
    inner = get_args(annotation)
    return annotation is int or (any(map(_is_whole, inner)) and float not in inner and str not in inner)


class AgentOptions(Options):
    shots: int = Field(5, ge=1, le=100, description="embeddings kept for each task; by default, the mapper's choice")
    transfer: bool = Field(False, description="offer the learner stored policies to start from")


class ComponentConfig(BaseModel):
    """A component by name, with the values of its options."""

    kind: str
    name: str
    options: dict[str, Any]


class AgentConfig(BaseModel):
    """A method, resolved into components."""

    method: str
    agent: ComponentConfig
    encoder: ComponentConfig | None = None
    mapper: ComponentConfig | None = None
    selector: ComponentConfig | None = None
    learner: ComponentConfig | None = None
    network: ComponentConfig | None = None
    detector: ComponentConfig | None = None  # without one, a deployed agent takes the built-in one
    strategies: list[ComponentConfig] = []

    def components(self) -> list[ComponentConfig]:
        return [found for kind in KINDS if (found := getattr(self, kind))] + self.strategies

    def option(self, key: str) -> Any:
        """The value of what `--set KEY=...` reaches, if anything."""
        owner, _, option = key.partition(".")
        for part in self.components():
            if owner == (part.name if part.kind == "strategy" else part.kind):
                return part.options.get(option)
        return None


class Flags(Options):
    """What every command that trains is given. None stands for a default that depends on other flags."""

    preset: str = "default"
    settings: dict[str, Any] | None = None
    pretrained: Path | None = None
    encoder: str | None = None
    seed: Seed = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: int | None = Field(None, ge=0, le=1024)
    out: Path | None = None


class PretrainFlags(Flags):
    mappers: tuple[str, ...] = ("cec-span", "cec")
    datasets: tuple[Path, ...] = ()
    steps: int | None = Field(None, ge=0)


class ScoringFlags(Options):
    """How a stored policy is scored."""

    episodes: Episodes | None = None
    episode_steps: EpisodeSteps | None = None


class AgentFlags(Flags, ScoringFlags):
    """The choice of an agent and of its budget."""

    method: str | None = None
    mapper: str | None = None
    selector: str | None = None
    learner: str | None = None
    network: str | None = None
    detector: str | None = None
    strategies: tuple[str, ...] = ()
    learn_steps: Count | None = None
    allow_overlap: bool = False
    screen: Screen = "clean"
    delay: int = Field(0, ge=0, le=600)  # frames


class SessionFlags(ScoringFlags):
    """What only a run of sessions takes."""

    switch: Switch | None = None
    transfer: bool | None = None
    baseline: bool | None = None
    checkpoints: CheckpointCount | None = None
    hints: bool = False
    matrix: bool = False
    track: Literal["tensorboard"] | None = None


class StreamFlags(Options):
    """What only a stream takes."""

    visit_steps: int | None = Field(None, ge=1, le=10**8)
    realtime: bool = False


class BenchFlags(AgentFlags, SessionFlags, StreamFlags):
    """The flags of `dell bench`: an agent, a schedule, and the rules of one kind of run."""

    alpha: int | None = None
    beta: int | None = None
    cycles: Count | None = None
    spec: Path | None = None
    schedule_seed: int = 0
    references: Path | None = None
    stream: bool = False

    @model_validator(mode="after")
    def _suit_the_kind_of_run(self) -> Self:
        other_kind = SessionFlags if self.stream else StreamFlags
        given = [f"--{name.replace('_', '-')}" for name in other_kind.model_fields if getattr(self, name)]
        if given and self.stream:
            raise ValueError(f"{given[0]} has no use with --stream, which has no sessions and no separate scoring.")
        if given:
            raise ValueError(f"{given[0]} is for a stream. Add --stream.")
        return self


class RerunFlags(Options):
    run: Path  # a report, or its folder
    out: Path
    pretrained: Path | None = None
    threads: int | None = Field(None, ge=1, le=1024)


class DriveFlags(ScoringFlags):
    """The flags of `dell agent drive`."""

    window: str | None = Field(None, pattern=r"\S")
    region: Box | None = None
    video_device: str | None = Field(None, coerce_numbers_to_str=True)
    video: Path | None = None
    corners: Any = None
    keys: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ("Up", "Down", "Left", "Right", "space", "F2")
    stick: str | Callable[[int], Any] | None = None
    new_game: str | Callable[[], Any] | None = None
    score_box: Box | None = None
    patience: float = Field(30, ge=1)  # seconds
    learn: bool = False
    learn_steps: Count | None = None
    minutes: float | None = Field(None, gt=0)
    record: Path | None = None
    fit: Path | None = None
    seed: Seed = 0

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        sources = [each for each in (self.region, self.video_device, self.video) if each]
        if len(sources) > 1 or not (sources or self.window):
            raise ValueError("Name one source of pictures: --window, --region, --video-device or --video.")
        if len(self.keys) != 6:
            raise ValueError("--keys takes six names: UP,DOWN,LEFT,RIGHT,FIRE,RESET.")
        if self.new_game and not self.stick:
            raise ValueError("--new-game goes with --stick. A window's game is started by the last of --keys.")
        if self.learn_steps and not self.learn:
            raise ValueError("--learn-steps is for an agent that learns. Add --learn.")
        if self.learn and not self.score_box:
            raise ValueError("--learn takes its rewards from the score on the screen. Say where with --score-box.")
        if self.learn and (self.video or not (self.window or self.stick)):
            raise ValueError("--learn needs a game that answers: a live picture, with --window or --stick.")
        return self


class EncoderFlags(Options):
    """What `dell eval encoder` adds to the flags that its lessons share."""

    encoders: tuple[str, ...] = ()  # each a name, with any options after it
    folders: tuple[Path, ...] = ()  # of pretrained weights
    probe_games: tuple[str, ...] = ()
    probes_only: bool = False
    screens: tuple[Screen, ...] = ()  # by default the preset's, as is the next
    seeds: int | None = Field(None, ge=1, le=1000)


class SweepFlags(Options):
    """What a sweep adds to the flags that its runs share."""

    methods: tuple[str, ...] = ()
    specs: tuple[Path, ...] = ()
    seeds: tuple[Seed, ...] = (0, 1, 2)
    until_decided: bool = False
    metric: str | None = None  # with `until_decided`, as is the next
    max_seeds: int | None = Field(None, ge=6, le=100)
    out: Path = Path("runs/sweep")
    jobs: Count | None = None
    ray: str | None = None  # a cluster's address
    gpus: float = Field(0, ge=0)
    wait_for_nodes: bool = False
    grid: dict[str, tuple[str, ...]] = {}  # the values to try, by KIND.OPTION, or the components, by KIND

    @field_validator("gpus")
    @classmethod
    def _suit_ray(cls, gpus: float) -> float:
        if gpus > 1 and not gpus.is_integer():
            raise ValueError("Ray takes a share of one GPU, or a whole number of them")
        return gpus
