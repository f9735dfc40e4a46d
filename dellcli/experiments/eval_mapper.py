"""The paper's Table 1: how well a mapper tells unseen games apart, and notices new ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dellcli.benchmark.statistics import Estimate, mean_estimate
from dellcli.config import AgentFlags
from dellcli.envs.games import benchmark_games
from dellcli.envs.installed import find_games
from dellcli.errors import DellError
from dellcli.experiments.frames import session_frames, support_frames, trained_frames
from dellcli.experiments.records import MapperReport, MapperRow
from dellcli.job import Job
from dellcli.runtime import compute
from dellcli.runtime.progress import progress_bar
from dellcli.runtime.seeds import derive
from dellcli.storage import workfolder
from dellcli.storage.files import Json
from dellcli.training.config import TrainingConfig, configure_training
from dellcli.training.new_agent import new_agent

WAYS = (5, 10, 20, 30)
SHOTS = (1, 2, 5, 10, 15)
ROUNDS = 6  # in each, every game is taught at least once


@dataclass
class Examination:
    """One mapper, and the embeddings of some games."""

    config: TrainingConfig
    seed: int
    pools: dict[str, Tensor] = field(default_factory=dict)
    sessions: dict[str, Tensor] = field(default_factory=dict)
    chosen: dict[tuple[str, int, int], Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        parts = new_agent(self.config, self.seed).agent.parts
        assert parts.encoder and parts.mapper and parts.selector
        self.encoder, self.mapper, self.selector = parts.encoder, parts.mapper, parts.selector
        self.shots = self.config.agent.agent.options.get("shots", self.mapper.shots)  # as it would be deployed

    def embed(self, frames: np.ndarray) -> Tensor:
        return self.encoder.embed(torch.from_numpy(frames).to(self.encoder.device)).cpu()

    def add(self, game: str) -> None:
        self.pools[game] = self.embed(support_frames(game, self.config.threads))
        self.sessions[game] = torch.stack([*map(self.embed, session_frames(game, self.config.threads))])

    def episodes(self, ways: int, shots: int) -> Iterator[list[str]]:
        """Adapts the mapper to one set of games after another."""
        games, rng = list(self.pools), np.random.default_rng(derive(self.seed, "ways", ways))
        for turn in range(ROUNDS):
            order = rng.permutation(games).tolist()
            for start in range(0, len(games), ways):
                taught = (order + order)[start : start + ways]
                self.mapper.adapt(torch.stack([self._support(game, shots, turn) for game in taught]))
                yield taught

    def _support(self, game: str, shots: int, turn: int) -> Tensor:
        """The selector sees a different half of the pool in each round."""
        if (game, shots, turn) not in self.chosen:
            seed, pool = derive(self.seed, "support", game, turn), self.pools[game]
            selector = self.selector(shots, seed)
            selector.observe(pool[np.random.default_rng(seed).permutation(len(pool))[: len(pool) // 2]])
            self.chosen[game, shots, turn] = selector.select().half().float()
        return self.chosen[game, shots, turn]

    def frame_accuracy(self, ways: int, shots: int, queries: dict[str, Tensor]) -> dict[str, list[float]]:
        right: dict[str, list[float]] = {game: [] for game in queries}
        for taught in self.episodes(ways, shots):
            for game in queries.keys() & taught:
                named = self.mapper.scores(queries[game].flatten(0, -2)).argmax(1)
                right[game].append(float((named == taught.index(game)).float().mean()))
        return right

    def session_rates(self, ways: int) -> dict[str, Estimate | None]:
        rates: dict[str, dict[str, list[float]]] = {name: {} for name in ("accuracy", "false_unknown", "missed_new")}
        for number, taught in enumerate(self.episodes(ways, self.shots)):
            for game, sessions in self.sessions.items():
                for frames in sessions if game in taught else [sessions[number % len(sessions)]]:
                    identity = self.mapper.identify(frames)
                    if game in taught:
                        rates["accuracy"].setdefault(game, []).append(identity.task == taught.index(game))
                        rates["false_unknown"].setdefault(game, []).append(not identity.known)
                    else:
                        rates["missed_new"].setdefault(game, []).append(identity.known)
        return {name: _rate(by_game) for name, by_game in rates.items()}


def _rate(by_game: dict[str, list[float]]) -> Estimate | None:
    """The interval is over games, since the frames of one game are far from independent."""
    if not by_game:
        return None
    rate = mean_estimate(np.array([np.mean(values) for values in by_game.values()]))
    if rate.low is not None and rate.high is not None:
        rate.low = max(rate.low, 0.0)
        rate.high = min(rate.high, 1.0)
    return rate


@torch.no_grad()
def eval_mapper(games: Sequence[str], flags: AgentFlags, agents: Sequence[Path]) -> tuple[MapperReport, Path]:
    """`agents` lend their policies, whose play gives a harder set of queries."""
    names, training = find_games(games) or benchmark_games(), configure_training(flags)
    if training.agent.mapper is None or len(names) < 2:
        raise DellError("This needs a method with a mapper, and at least two games.")
    overlap = training.exposure.overlap(names, flags.allow_overlap)
    played = {game: frames for game, frames in trained_frames(agents, training.threads) if game in names}
    config = training.describe_agent() | {"games": names, "seed": flags.seed, "trained_play": sorted(played)}
    config["trained_play_sum"] = sum(int(frames.sum()) for frames in played.values())
    folder = flags.out or workfolder.default_folder("eval-mapper", config)

    def work(envelope: Json) -> Json:
        with compute.torch_threads(training.torch_threads):
            rows = _examine(Examination(training, flags.seed), names, played)
        return MapperReport(rows=rows, overlap=overlap, **envelope).model_dump()

    job = Job(
        command="eval mapper",
        report_format="eval-mapper",
        config=config,
        folder=folder,
        components=training.agent.components(),
        device=training.device,
    )
    return MapperReport.model_validate(job.run(work)), folder


def _examine(exam: Examination, games: list[str], played: dict[str, np.ndarray]) -> list[MapperRow]:
    most = min(len(games), exam.mapper.max_tasks or len(games))
    sizes, rows = sorted({ways for ways in (*WAYS, len(games)) if ways <= most}), []
    with progress_bar("Examining", len(games) + 3 * len(sizes)) as advance:
        for game in games:
            exam.add(game)
            advance(1)
        trained = {game: exam.embed(frames) for game, frames in played.items()}
        for ways in sizes:
            frames = {str(shots): _rate(exam.frame_accuracy(ways, shots, exam.sessions)) for shots in SHOTS}
            harder = _rate(exam.frame_accuracy(ways, exam.shots, trained))
            rows.append(MapperRow(ways=ways, frames=frames, trained_play=harder, sessions=exam.session_rates(ways)))
            advance(3)
    return rows


@torch.no_grad()
def trained_play_accuracy(config: TrainingConfig, agents: Sequence[Path], seed: int) -> dict[str, float]:
    """For Table 2: single frames of each agent's play, among the agents' games. Empty if they are too many."""
    exam = Examination(config, seed)
    if len(agents) > (exam.mapper.max_tasks or len(agents)):
        return {}
    queries = {game: exam.embed(frames) for game, frames in trained_frames(agents, config.threads)}
    for game in queries:
        exam.add(game)
    right = exam.frame_accuracy(len(queries), exam.shots, queries)
    return {game: float(np.mean(values)) for game, values in right.items()}
