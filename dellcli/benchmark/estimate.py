"""How long a run will take, from short timings on this machine."""

import functools
import time
from collections.abc import Callable
from contextlib import closing

import torch

from dellcli.agent.weights import new_encoder
from dellcli.benchmark import references
from dellcli.config import ComponentConfig
from dellcli.dataset import record
from dellcli.envs.environment import FRAME_SKIP
from dellcli.envs.play import OPENING_STEPS, SCORING_ENVS
from dellcli.envs.sampler import LEARNING_FRAMES
from dellcli.envs.screen import SIZE
from dellcli.envs.vector import GameEnv
from dellcli.interfaces import PROBE_EPISODES, Mapper, MapperTraining
from dellcli.registry.components import build, class_of
from dellcli.rl.recognising import QUERY_FRAMES
from dellcli.runtime import compute
from dellcli.training import mapper as fitting
from dellcli.training.config import SPOT_FRAMES, SPOT_GAMES, TrainingConfig, is_heavy

STEPS_PER_EPISODE = 1600
TIMED_STEPS = 200
TIMED_FRAMES = 16
TIMED_UPDATES = 3
PARALLEL = 0.7  # the share of the work that further cores speed up
GPU_SPEED = 20  # a guess at how many cores a GPU is worth to an encoder
EMULATED_GAME = "SpaceInvaders"  # stands for the games of the default dataset

# Processor time, in steps of the bare emulator.
LEARNING_STEP, SCORING_STEP = 2.2, 1.4
CAPTURED_STEP = 2.0  # more, to spoil a screen and to restore it
HEAVY_STEP = 6.0  # with a large network learning on the processor
ALONE_LEARNING, ALONE_PLAYING = 6.0, 2.5  # in a stream, where no other environment shares a step's overhead
LOADING = 300  # a game's ROM, once for each copy
START = 12_000  # imports, and drawing the page


def estimate_seconds(
    training: TrainingConfig, games: list[str], *, sessions: int, lessons: int, scorings: int, probes: int, minima: bool
) -> float:
    """Episodes are the least certain part: their length depends on the game and on how well the agent plays.

    With `minima`, the run measures the references that are neither shipped nor cached.
    """
    step = step_seconds(games[0])
    shared = lessons * _lesson_seconds(training, step)
    shared += scorings * _play_seconds(training, step, training.episodes)
    shared += probes * _play_seconds(training, step, PROBE_EPISODES)
    shared += _minima_seconds(training, games, step) if minima else 0
    shared += _fitting_seconds(training)
    shared += len(games) * max(training.envs, min(training.episodes, SCORING_ENVS)) * LOADING * step
    alone = step * (START + (sessions + len(games)) * 2 * OPENING_STEPS)
    return alone + shared * (1 - PARALLEL + PARALLEL / training.threads)


def estimate_stream_seconds(
    training: TrainingConfig, games: list[str], *, steps: int, learned: int, minima: bool
) -> float:
    """`learned` of the steps are in lessons. One environment gains little from further cores."""
    step = step_seconds(games[0])
    seconds = step * (START + learned * ALONE_LEARNING + (steps - learned) * ALONE_PLAYING)
    seconds += _capture_seconds(training, step, steps)
    seconds += _encoding_seconds(training, steps, len(games) * LEARNING_FRAMES)
    return seconds + _fitting_seconds(training) + (_minima_seconds(training, games, step) if minima else 0)


def episode_length(training: TrainingConfig) -> int:
    return min(STEPS_PER_EPISODE, training.episode_steps or STEPS_PER_EPISODE)


def _lesson_seconds(training: TrainingConfig, step: float) -> float:
    seconds = training.learn_steps * step * (HEAVY_STEP if _heavy_learner(training) else LEARNING_STEP)
    seconds += _capture_seconds(training, step, training.learn_steps)
    return seconds + _encoding_seconds(training, training.learn_steps, OPENING_STEPS + LEARNING_FRAMES)


def _play_seconds(training: TrainingConfig, step: float, episodes: int) -> float:
    steps = episodes * episode_length(training)
    seconds = steps * step * (HEAVY_STEP / 2 if _heavy_learner(training) else SCORING_STEP)
    seconds += _capture_seconds(training, step, steps)
    return seconds + _encoding_seconds(training, steps, QUERY_FRAMES)


def _capture_seconds(training: TrainingConfig, step: float, steps: int) -> float:
    return steps * step * CAPTURED_STEP if training.capture else 0


def _heavy_learner(training: TrainingConfig) -> bool:
    return training.device == "cpu" and is_heavy(training.agent.model_copy(update={"encoder": None}))


def _encoding_seconds(training: TrainingConfig, steps: int, embedded: int) -> float:
    """Of a heavy encoder. The cost of a light one is part of a step's."""
    agent = training.agent
    if not (agent.encoder and class_of(agent.encoder).heavy):
        return 0
    decisions = steps / (agent.learner.options.get("repeat", 1) if agent.learner else 1)
    frames = decisions + embedded if agent.mapper else decisions
    return frames * _frame_seconds(training)


def _minima_seconds(training: TrainingConfig, games: list[str], step: float) -> float:
    limit = training.episode_steps
    due = [game for game in games if limit or game not in _shipped_games()]
    due = [game for game in due if not references.cache_path(game, limit).exists()]
    steps = references.EPISODES * episode_length(training) + (limit or references.IDLE_FRAMES / FRAME_SKIP)
    return len(due) * steps * step


@functools.cache
def _shipped_games() -> set[str]:
    return set(references.shipped_references())


def _fitting_seconds(training: TrainingConfig) -> float:
    """For a mapper without weights: recording the dataset, embedding it and training on it."""
    agent = training.agent
    if not (agent.encoder and agent.mapper and training.fits_mapper):
        return 0
    games = min(SPOT_GAMES, training.preset.dataset_games)
    frames = min(SPOT_FRAMES, training.preset.dataset_frames)
    recording = record.unrecorded_games(games, frames) * (frames + record.ENVS * LOADING) * step_seconds(EMULATED_GAME)
    embedding = games * (5 * fitting.FRAMES + fitting.OPENINGS * QUERY_FRAMES) * _frame_seconds(training)
    size = _time_encoder(agent.encoder.model_dump_json())[1]
    updates = 2 * training.preset.mapper_steps  # once on all the games, and half as long on each half
    return recording + embedding + updates * _time_mapper(agent.mapper.model_dump_json(), games, size)


def _frame_seconds(training: TrainingConfig) -> float:
    assert training.agent.encoder is not None
    return _time_encoder(training.agent.encoder.model_dump_json())[0] / (1 if training.device == "cpu" else GPU_SPEED)


@functools.cache
def step_seconds(game: str) -> float:
    with closing(GameEnv(game, 1)) as env:
        env.reset(seed=0)
        started = time.process_time()
        for step in range(TIMED_STEPS):
            env.step([step // 8 % 6])
        return (time.process_time() - started) / TIMED_STEPS


@functools.cache
@torch.no_grad()
def _time_encoder(config: str) -> tuple[float, int]:
    """Seconds for one frame, and the size of an embedding. Its weights make no difference, so none are fetched."""
    encoder = new_encoder(ComponentConfig.model_validate_json(config), 0, fetch=False).eval()
    frames = torch.zeros(TIMED_FRAMES, SIZE, SIZE, dtype=torch.uint8)
    return _seconds_each(lambda count: encoder.embed(frames[:count]), TIMED_FRAMES), encoder.embedding_size


@functools.cache
@torch.enable_grad()
def _time_mapper(config: str, games: int, size: int) -> float:
    """Seconds for one step of training."""

    def train(steps: int) -> None:
        mapper: Mapper = build(ComponentConfig.model_validate_json(config), size)
        mapper.pretrain(MapperTraining(embeddings=seen, held_out=seen[:2], distorted=seen[:, 0], steps=steps, seed=0))

    with compute.seeded(0):
        seen = torch.randn(games, 4, fitting.FRAMES, size)
        return _seconds_each(train, TIMED_UPDATES)


def _seconds_each(work: Callable[[int], object], count: int) -> float:
    with compute.torch_threads(1):
        work(1)  # a first call also imports and allocates
        started = time.process_time()
        work(count)
        return (time.process_time() - started) / count
