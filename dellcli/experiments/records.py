"""The reports of `dell eval games` and `dell eval mapper`."""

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
