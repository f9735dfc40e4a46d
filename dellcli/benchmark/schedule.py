"""Which games are played, and in what order: drawn, or read from a spec."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, field_validator

from dellcli.config import CheckpointCount, Count, Episodes, EpisodeSteps, Options, Switch
from dellcli.envs.games import DATA, PAPER_GAMES, benchmark_games, variant_name
from dellcli.envs.installed import find_game
from dellcli.errors import DellError, validate
from dellcli.runtime.seeds import derive
from dellcli.storage.yamlfile import read_yaml

MAX_BETA = 10_000


class ScheduledGame(BaseModel):
    name: str
    type: str
    description: str


class Schedule(BaseModel):
    games: list[ScheduledGame]
    sessions: list[str]

    @property
    def names(self) -> list[str]:
        return [game.name for game in self.games]


class SpecGame(Options):
    name: str
    mode: int | None = Field(None, ge=0, le=9999)
    difficulty: int | None = Field(None, ge=0, le=9999)
    type: str | None = Field(None, max_length=100)
    description: str | None = Field(None, max_length=2000)

    def complete(self) -> ScheduledGame:
        game = find_game(variant_name(self.name, self.mode, self.difficulty))
        return ScheduledGame(
            name=game.name, type=self.type or game.type, description=self.description or game.description
        )


class Spec(Options):
    games: list[SpecGame] = Field(min_length=1)
    sessions: list[str] | None = None
    alpha: int | None = None
    beta: int | None = None
    cycles: int | None = Field(None, ge=1)
    format_version: int = Field(1, ge=1, le=1)
    # These stand in for the flags of the same names.
    learn_steps: Count | None = None
    episodes: Episodes | None = None
    episode_steps: EpisodeSteps | None = None
    switch: Switch | None = None
    baseline: bool | None = None
    checkpoints: CheckpointCount | None = None
    references: Path | None = None  # from the spec's own folder

    @field_validator("games", mode="before")
    @classmethod
    def _allow_bare_names(cls, games: Any) -> Any:
        return [{"name": g} if isinstance(g, str) else g for g in games] if isinstance(games, list) else games


def draw_schedule(alpha: int, beta: int, seed: int, cycles: int | None = None) -> Schedule:
    pool = benchmark_games() if alpha > len(PAPER_GAMES) else list(PAPER_GAMES[: max(alpha, len(PAPER_GAMES) - 1)])
    if not 1 <= alpha <= len(pool):
        raise DellError(f"--alpha must be from 1 to {len(benchmark_games())}, the games with references; got {alpha}.")
    chosen = np.random.default_rng(derive(seed, "games")).permutation(len(pool))[:alpha]
    names = [pool[index] for index in sorted(chosen)]
    sessions = _cycle(names, cycles) if cycles else _draw_order(names, beta, seed)
    return Schedule(games=[SpecGame(name=name).complete() for name in names], sessions=sessions)


def _cycle(names: list[str], cycles: int) -> list[str]:
    _check_beta(len(names), len(names) * cycles)
    return names * cycles


def _draw_order(names: list[str], beta: int, seed: int) -> list[str]:
    _check_beta(len(names), beta)
    rng = np.random.default_rng(derive(seed, "order"))
    due = names * (2 if beta >= 2 * len(names) else 1)
    due += [names[index] for index in rng.integers(len(names), size=beta - len(due))]
    return [due[index] for index in rng.permutation(beta)]


def _check_beta(alpha: int, beta: int) -> None:
    if beta < alpha:
        raise DellError(f"There must be at least as many sessions (beta, {beta}) as games (alpha, {alpha}).")
    if beta > MAX_BETA:
        raise DellError(f"beta is {beta:,}, over the limit of {MAX_BETA:,} sessions.")


def spec_path(spec: Path | str) -> Path:
    """A file, or else the name of a built-in spec."""
    built_in = {path.stem: path for path in (DATA / "specs").glob("*.yaml")}
    if not Path(spec).exists() and str(spec) not in built_in:
        raise DellError(f"There is no spec file {spec}. The built-in specs are {', '.join(sorted(built_in))}.")
    return Path(spec) if Path(spec).is_file() else built_in.get(str(spec), Path(spec))


def read_spec(path: Path) -> Spec:
    spec = validate(Spec, read_yaml(path), path)
    return spec.model_copy(update={"references": spec.references and path.parent / spec.references.expanduser()})


def read_schedule(path: Path, seed: int, cycles: int | None = None) -> Schedule:
    """`cycles` takes the place of whatever order the spec gives."""
    spec = read_spec(path)
    games = [game.complete() for game in spec.games]
    names = [game.name for game in games]
    if twice := [name for name in names if names.count(name) > 1]:
        raise DellError(f"{path} lists {twice[0]} twice under `games`.")
    if spec.alpha not in (None, len(names)):
        raise DellError(f"{path} has alpha {spec.alpha}, but lists {len(names)} games.")
    if spec.cycles and (spec.sessions is not None or spec.beta not in (None, spec.cycles * len(names))):
        raise DellError(f"{path} has `cycles`, which sets the sessions itself. Remove `sessions` and `beta`.")
    if cycles := cycles or spec.cycles:
        return Schedule(games=games, sessions=_cycle(names, cycles))
    if spec.sessions is None:
        if spec.beta is None:
            raise DellError(f"{path} needs `sessions`, a list of games, or `beta`, their number, or `cycles`.")
        return Schedule(games=games, sessions=_draw_order(names, spec.beta, seed))
    if spec.beta not in (None, len(spec.sessions)):
        raise DellError(f"{path} has beta {spec.beta}, but lists {len(spec.sessions)} sessions.")
    spelt = {name: find_game(name).name for name in dict.fromkeys(spec.sessions)}
    sessions = [spelt[name] for name in spec.sessions]
    if strangers := [name for name in sessions if name not in names]:
        raise DellError(f"{path} has a session of {strangers[0]}, which is not under `games`.")
    if unplayed := [name for name in names if name not in sessions]:
        raise DellError(f"{path} lists {unplayed[0]} under `games`, but gives it no session.")
    _check_beta(len(names), len(sessions))
    return Schedule(games=games, sessions=sessions)
