"""The minimum and maximum rewards that scores are normalised by."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from statistics import fmean, stdev

from pydantic import BaseModel, ConfigDict

from dellcli.envs.environment import frame_limit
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
SEVERAL_TIMES = 3  # a normalised score from which the maximum is flagged as too low
BORROWED = ", for the default mode"  # ends the source of a maximum that protocol 2 lent to a variant
HUMAN = "a professional tester (DQN Zoo)"


class Reference(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    min_reward: float
    min_deviation: float  # of one episode of random play
    min_episodes: int
    idle_reward: float
    max_reward: float | None
    max_source: str | None
    episode_steps: int | None = None  # after which its episodes were cut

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

    def chance_error(self, episodes: int) -> float:
        """The standard error of the gap between the minimum and the mean of so many episodes of random play."""
        return self.min_deviation * (1 / episodes + 1 / max(self.min_episodes, 1)) ** 0.5

    def is_dwarfed_by(self, score: float) -> bool:
        return (self.normalise(score) or 0) >= SEVERAL_TIMES

    def is_borrowed(self) -> bool:
        return (self.max_source or "").endswith(BORROWED)

    def with_maximum(self, reward: float | None, source: str | None) -> "Reference":
        return self.model_copy(update={"max_reward": reward, "max_source": source})


def human_normalised(game: str, score: float, episode_steps: int | None = None) -> float | None:
    """The human played whole episodes."""
    known = None if episode_steps else human_table().get(game)
    return (score - known["random"]) / (known["human"] - known["random"]) if known else None


class ReferenceFile(BaseModel):
    games: dict[str, Reference]


def measure_minimum(game: str, threads: int, episodes: int = EPISODES, episode_steps: int | None = None) -> Reference:
    """Uniform play over the game's own actions, from a seed that no run can change."""
    seed = derive(0, "minimum", game)
    limit = frame_limit(episode_steps)
    scores = play(game, random_actor(seed, game_actions(game)), episodes, seed, threads, limit)
    measured = Reference(
        min_reward=fmean(scores),
        min_deviation=stdev(scores),
        min_episodes=episodes,
        idle_reward=play(game, holding_actor(0), 1, seed, max_frames=min(IDLE_FRAMES, limit))[0],
        max_reward=None,
        max_source=None,
        episode_steps=episode_steps,
    )
    return _with_published(measured, game)


def _with_published(reference: Reference, game: str) -> Reference:
    """A published maximum is of whole episodes."""
    found = find_game(game)
    return reference if reference.episode_steps else reference.with_maximum(found.published_max, found.max_source)


def _read(path: Path) -> dict[str, Reference]:
    return validate(ReferenceFile, files.read_document(path, "references"), path).games


def read_references(path: Path, games: list[str], episode_steps: int | None = None) -> dict[str, Reference]:
    """From what `dell calibrate` wrote. It must hold every game, since mixed references mean nothing."""
    held = _read(path / "report.json" if path.is_dir() else path)
    if missing := [game for game in games if game not in held]:
        raise DellError(f"{path} has no references for {', '.join(missing)}. Add them with `dell calibrate`.")
    if others := {held[game].episode_steps for game in games} - {episode_steps}:
        raise DellError(
            f"{path} was measured on {_episodes(others.pop())}, and this run has {_episodes(episode_steps)}. "
            "Measure others with `dell calibrate`."
        )
    return {game: held[game].with_maximum(None, None) if held[game].is_borrowed() else held[game] for game in games}


def _episodes(limit: int | None) -> str:
    return f"episodes of at most {limit:,} steps" if limit else "whole episodes"


def shipped_references() -> dict[str, Reference]:
    return _read(SHIPPED)


def default_references(games: list[str], threads: int, episode_steps: int | None = None) -> dict[str, Reference]:
    shipped = {} if episode_steps else shipped_references()
    return {game: shipped.get(game) or _cached(game, threads, episode_steps) for game in games}


def with_human_maxima(references: Mapping[str, Reference]) -> dict[str, Reference]:
    """For a benchmark run. Where the published maximum cannot normalise a game and a human's score can, that does."""
    found = dict(references)
    for game, reference in references.items():
        if reference.max_reward is not None and reference.flaw() and game in human_table():
            human = reference.with_maximum(human_table()[game]["human"], HUMAN)
            found[game] = reference if human.flaw() else human
    return found


def can_normalise(game: str, episode_steps: int | None) -> bool:
    """Whether a benchmark run will have a usable maximum by default, as far as is known before anything is measured."""
    if episode_steps:
        return False
    shipped = with_human_maxima(shipped_references())
    return not shipped[game].flaw() if game in shipped else find_game(game).published_max is not None


def cache_path(game: str, episode_steps: int | None) -> Path:
    limit = f".{episode_steps}-steps" if episode_steps else ""
    return files.cache_folder() / "references" / f"{cache_name(game)}{limit}.json"


def _cached(game: str, threads: int, episode_steps: int | None) -> Reference:
    """Only what was measured comes from the cache. One that cannot be read or written costs only time."""
    path = cache_path(game, episode_steps)
    with suppress(DellError, KeyError):
        return _with_published(_read(path)[game], game)
    log.info("Measuring the minimum reward of %s, once.", game)
    reference = measure_minimum(game, threads, episode_steps=episode_steps)
    with suppress(DellError, OSError):
        files.write_document(path, "references", {"games": {game: reference.model_dump()}})
    return reference
