"""Building a run's agent and opening its games once, so that what they refuse is refused before any work."""

import json
from contextlib import closing

import numpy as np

from dellcli.agent.saved import assemble
from dellcli.agent.weights import new_encoder
from dellcli.envs.environment import ACTIONS
from dellcli.envs.games import AtariGame
from dellcli.envs.installed import cache_name, find_game, game_actions
from dellcli.envs.vector import GameEnv
from dellcli.interfaces import Agent, StepwiseRequest
from dellcli.registry.components import build
from dellcli.runtime import compute
from dellcli.storage import store
from dellcli.training.config import TrainingConfig

_passed: set[str] = set()  # a sweep has many runs of one agent, and of one game


def rehearse(training: TrainingConfig, games: list[str]) -> None:
    if (agent := json.dumps(training.describe_agent())) not in _passed:
        with compute.seeded(0), compute.torch_threads(1):
            unfitted_agent(training)
        _passed.add(agent)
    for game in games:
        if not isinstance(find_game(game), AtariGame) and cache_name(game) not in _passed:
            _try_actions(game)
            _passed.add(cache_name(game))


def rehearse_stepwise(training: TrainingConfig) -> None:
    """Open a stepwise lesson, which an agent that cannot learn that way refuses."""
    if (agent := f"stepwise {json.dumps(training.describe_agent())}") not in _passed:
        request = StepwiseRequest(budget=training.learn_steps, seed=0, actions=tuple(range(ACTIONS)))
        with compute.seeded(0), compute.torch_threads(1):
            unfitted_agent(training).open_lesson(request)
        _passed.add(agent)


def unfitted_agent(training: TrainingConfig) -> Agent:
    """As `new_agent` does, but a mapper that has no weights is left unfitted."""
    agent = training.agent
    frozen = {}
    if agent.encoder:
        encoder = new_encoder(agent.encoder, 0, fetch=training.weights is None)
        frozen["encoder"] = training.weights.groups["encoder"] if training.weights else store.stored_state(encoder)
        if agent.mapper:
            frozen["mapper"] = training.mapper_state or store.stored_state(build(agent.mapper, encoder.embedding_size))
    return assemble(agent, frozen, 0, "cpu")


def _try_actions(game: str) -> None:
    game_actions(game)
    with closing(GameEnv(game, 1)) as env:
        env.reset(seed=0)
        for action in range(ACTIONS):
            env.step(np.array([action]))
