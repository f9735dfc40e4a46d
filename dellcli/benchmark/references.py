"""The minimum and maximum rewards that scores are normalised by."""

import logging
from pathlib import Path
from statistics import fmean, stdev

from pydantic import BaseModel, ConfigDict

from dellcli.envs.games import DATA, human_table
from dellcli.envs.installed import cache_name, find_game, game_actions
from dellcli.envs.play import holding_actor, play, random_actor
from dellcli.errors import DellError, validate
from dellcli.runtime.seeds import derive
from dellcli.storage import files

log = logging.getLogger(__name__)

SHIPPED = DATA / "references.json"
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


def human_normalised(game: str, score: float) -> float | None:
    known = human_table().get(game)
    return (score - known["random"]) / (known["human"] - known["random"]) if known else None


class ReferenceFile(BaseModel):
    games: dict[str, Reference]


def measure_minimum(game: str, threads: int, episodes: int = EPISODES) -> Reference:
    """Uniform play over the game's own actions, from a seed that no run can change."""
    seed = derive(0, "minimum", game)
    scores = play(game, random_actor(seed, game_actions(game)), episodes, seed, threads)
    found = find_game(game)
    return Reference(
        min_reward=fmean(scores),
        min_deviation=stdev(scores),
        min_episodes=episodes,
        idle_reward=play(game, holding_actor(0), 1, seed, max_frames=IDLE_FRAMES)[0],
        max_reward=found.published_max,
        max_source=found.max_source,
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
    path = files.cache_folder() / "references" / f"{cache_name(game)}.json"
    if not path.exists():
        log.info("Measuring the minimum reward of %s, once.", game)
        files.write_document(path, "references", {"games": {game: measure_minimum(game, threads).model_dump()}})
    return _read(path)[game]
