"""The reports of `dell eval`."""

from statistics import fmean

from pydantic import BaseModel

from dellcli.benchmark.statistics import Estimate
from dellcli.envs.budget import CurvePoint
from dellcli.storage.files import Json


class Evaluation(BaseModel):
    overlap: list[str]  # games that pretraining saw
    config: Json
    provenance: Json


class GameRun(BaseModel):
    seed: int
    scores: list[float]
    learn_steps: int
    learn_seconds: float
    curve: list[CurvePoint]
    full_screen: bool = False


class GameRow(BaseModel):
    name: str
    random_play: float
    held_action: float | None  # not measured under Atari-100k's rules
    trained: float
    paper_method: float | None = None
    random_encoder: float | None = None
    net_mean: float | None
    published: float | None
    max_reward: float | None
    excluded: str | None
    trained_by_seed: list[float]
    trained_deviation: float | None
    trained_median: float
    trained_normalised: float | None
    human_normalised: float | None = None
    accuracy: dict[str, float | None]  # by mapper
    paper: dict[str, float] | None  # the game's row in the paper's table
    runs: dict[str, list[GameRun]]  # by column


class Summary(BaseModel):
    mean: float
    median: float


class HumanSummary(Summary):
    iqm: float
    games: int


class GamesReport(Evaluation):
    games: list[GameRow]
    normalised: dict[str, Summary | None]  # by column
    human: HumanSummary | None = None  # over the games that have a human score
    published_100k: dict[str, HumanSummary] = {}  # by method


class MapperRow(BaseModel):
    ways: int
    frames: dict[str, Estimate | None]  # by the number of shots
    trained_play: Estimate | None
    sessions: dict[str, Estimate | None]  # accuracy, missed_new and false_unknown


class MapperReport(Evaluation):
    rows: list[MapperRow]


class LinearProbes(BaseModel):
    """In one game. A probe is None where the game has too little to judge it by."""

    player: float | None
    sprites: float | None
    reward: float | None
    death: float | None
    game: float | None = None

    @property
    def mean(self) -> float:
        return fmean([score for _, score in self if score is not None] or [0])


class PlayedLesson(BaseModel):
    game: str
    seed: int
    scores: list[float]
    normalised: float


class EncoderRow(BaseModel):
    label: str
    twin: str | None  # the label of the same layers untrained
    agent: Json
    probes: dict[str, LinearProbes]  # by game
    play: dict[str, list[PlayedLesson]] = {}  # by screen, and then by seed and game

    def values(self, screen: str | None) -> list[float]:
        """One for each lesson on that screen, or without a screen for each game's probes. All rows have one order."""
        if screen:
            return [lesson.normalised for lesson in self.play[screen]]
        return [game.mean for game in self.probes.values()]


class Gap(BaseModel):
    encoder: str
    against: str
    screen: str | None  # None for the probes
    difference: float
    pairs: int
    p_value: float
    beyond_noise: bool
    decidable: bool  # whether so few pairs could have given a verdict at all


class EncoderReport(Evaluation):
    rows: list[EncoderRow]
    chance: dict[str, LinearProbes]  # of read-outs that get nothing to read
    gaps: list[Gap]
    rank_correlation: dict[str, float | None]  # by screen: of the rows' probes with their play
