"""The minimum and maximum rewards that scores are normalised by."""

import csv
import functools
import logging
from pathlib import Path
from statistics import fmean, stdev

from pydantic import BaseModel, ConfigDict

from dellcli.envs.emulator import game_actions
from dellcli.envs.games import DATA, find_game
from dellcli.envs.play import holding_actor, play, random_actor
from dellcli.errors import DellError, validate
from dellcli.runtime.seeds import derive
from dellcli.storage import files

log = logging.getLogger(__name__)

SHIPPED = DATA / "references.json"
PUBLISHED = "published PPO, 10M steps (SLM Lab)"
EPISODES = 30
IDLE_FRAMES = 18_000  # many games never end for a player who does nothing


class Reference(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    min_reward: float
    min_deviation: float  # of one episode of random play
    min_episodes: int
    idle_reward: float
    max_reward: float | None
    max_source: str | None

    def flaw(self) -> str | None:
        """Why a score cannot be normalised by this."""
        if self.max_reward is None:
            return "it has no maximum reward"
        if self.idle_reward > self.max_reward:
            return "doing nothing beats its maximum"
        if self.max_reward - self.min_reward <= 2 * self.min_deviation:
            return "its range is under two deviations of random play"
        return None

    def normalise(self, score: float) -> float | None:
        if self.max_reward is None or self.flaw():
            return None
        return (score - self.min_reward) / (self.max_reward - self.min_reward)


@functools.cache
def human_scores() -> dict[str, tuple[float, float]]:
    """Of random play and of a professional tester on Atari-57, as DeepMind's DQN Zoo lists them."""
    with (DATA / "human-random.csv").open(encoding="utf-8") as file:
        return {row["game"]: (float(row["random"]), float(row["human"])) for row in csv.DictReader(file)}


def human_normalised(game: str, score: float) -> float | None:
    if game not in human_scores():
        return None
    random, human = human_scores()[game]
    return (score - random) / (human - random)


class ReferenceFile(BaseModel):
    games: dict[str, Reference]


def measure_minimum(game: str, threads: int, episodes: int = EPISODES) -> Reference:
    """Uniform play over the game's own actions, from a seed that no run can change."""
    seed = derive(0, "minimum", game)
    scores = play(game, random_actor(seed, game_actions(game)), episodes, seed, threads)
    published = find_game(game).published_max
    return Reference(
        min_reward=fmean(scores),
        min_deviation=stdev(scores),
        min_episodes=episodes,
        idle_reward=play(game, holding_actor(0), 1, seed, max_frames=IDLE_FRAMES)[0],
        max_reward=published,
        max_source=None if published is None else PUBLISHED,
    )


def _read(path: Path) -> dict[str, Reference]:
    return validate(ReferenceFile, files.read_document(path, "references"), path).games


def read_references(path: Path, games: list[str]) -> dict[str, Reference]:
    """From what `dell calibrate` wrote. It must hold every game, since mixed references mean nothing."""
    held = _read(path / "report.json" if path.is_dir() else path)
    if missing := [game for game in games if game not in held]:
        raise DellError(f"{path} has no references for {', '.join(missing)}. Add them with `dell calibrate`.")
    return {game: held[game] for game in games}


def shipped_references() -> dict[str, Reference]:
    return _read(SHIPPED)


def default_references(games: list[str], threads: int) -> dict[str, Reference]:
    shipped = shipped_references()
    return {game: shipped.get(game) or _cached(game, threads) for game in games}


def _cached(game: str, threads: int) -> Reference:
    path = files.cache_folder() / "references" / f"{game}.json"
    if not path.exists():
        log.info("Measuring the minimum reward of %s, once.", game)
        files.write_document(path, "references", {"games": {game: measure_minimum(game, threads).model_dump()}})
    return _read(path)[game]
