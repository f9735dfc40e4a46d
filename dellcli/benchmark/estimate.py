"""How long a run will take, from a short timing of the emulator on this machine."""

import functools
import time
from contextlib import closing

from dellcli.envs.play import OPENING_STEPS, SCORING_ENVS
from dellcli.envs.vector import GameEnv
from dellcli.training.config import TrainingConfig, is_heavy

STEPS_PER_EPISODE = 1200
TIMED_STEPS = 200
PARALLEL = 0.75  # the share of the work that further cores speed up

# Processor time, in steps of the bare emulator.
LEARNING_STEP, SCORING_STEP = 1.6, 1.2
HEAVY_STEP = 6.0  # with a large network on the processor
LOADING = 550  # to build an environment and seed it
START = 12_000  # imports, and drawing the page


@functools.cache
def step_seconds(game: str) -> float:
    with closing(GameEnv(game, 1)) as env:
        env.reset(seed=0)
        started = time.process_time()
        for step in range(TIMED_STEPS):
            env.step([step // 8 % 6])
        return (time.process_time() - started) / TIMED_STEPS


def estimate_seconds(training: TrainingConfig, game: str, sessions: int, lessons: int, scorings: int) -> float:
    """Episodes are the least certain part: their length depends on the game and on how well the agent plays."""
    heavy = is_heavy(training.agent) and training.device == "cpu"
    learning, scoring = (HEAVY_STEP, HEAVY_STEP / 2) if heavy else (LEARNING_STEP, SCORING_STEP)
    steps = lessons * (training.learn_steps * learning + training.envs * LOADING)
    steps += scorings * (
        training.episodes * STEPS_PER_EPISODE * scoring + min(training.episodes, SCORING_ENVS) * LOADING / 2
    )
    alone = START + sessions * (LOADING + 2 * OPENING_STEPS)
    return step_seconds(game) * (alone + steps * (1 - PARALLEL + PARALLEL / training.threads))
