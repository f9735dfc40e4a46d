"""The contracts of learners, networks, strategies and agents. Each is checked by giving short lessons."""

import copy
import dataclasses
import logging
from contextlib import closing
from typing import Any

import numpy as np
import torch

from dellcli.agent.saved import SavedAgent
from dellcli.agent.snapshot import Groups, without_repeats
from dellcli.config import AgentFlags, ComponentConfig
from dellcli.envs.budget import StepBudget
from dellcli.envs.installed import game_actions
from dellcli.interfaces import (
    Agent,
    LearnRequest,
    Tensors,
    ignore,
)
from dellcli.registry.catalogue import SHARED, catalogue
from dellcli.registry.components import DEFAULT_METHOD, build, configure_component
from dellcli.rl.policy import load_policy
from dellcli.rl.qlearning.collector import Collector
from dellcli.rl.qlearning.learner import ReplayLearner
from dellcli.runtime import compute
from dellcli.testing.common import (
    GAME,
    OTHER_GAME,
    STEPS_PER_ENV,
    Faults,
    actions_of,
    frozen_encoder,
    same_tensors,
    sample_frames,
    through_disk,
)
from dellcli.training.config import TrainingConfig, configure_training
from dellcli.training.lesson import Teacher
from dellcli.training.new_agent import new_agent

log = logging.getLogger(__name__)

STORAGE_ERROR = 0.1  # the most that storing a network may change its values, over their spread


def check_learner(config: ComponentConfig) -> Faults:
    encoder = frozen_encoder(configure_component("encoder", "random", {}))
    if "envs" in config.options:
        config = configure_component("learner", config.name, config.options | {"envs": 2})  # each takes time to build
    before, learner = copy.deepcopy(encoder.state_dict()), build(config, encoder, "cpu")

    def learn(initial: Tensors | None = None) -> Tensors:
        with closing(StepBudget(GAME, learner.num_envs, full_screen=learner.full_screen)) as env, compute.seeded(0):
            env.start(STEPS_PER_ENV * learner.num_envs, 0, ignore)
            return learner.learn(
                LearnRequest(env=env, budget=env.budget, seed=0, actions=game_actions(GAME), initial=initial)
            )

    policy = learn()
    stored = through_disk(policy)
    if not all(tensor.isfinite().all() for tensor in policy.values()):
        yield "its policy holds values that are not finite"
    if not same_tensors(policy, learn()):
        yield "learn is not deterministic: draw random numbers from request.seed"
    twin = build(config, encoder, "cpu")
    if actions_of(learner.actor(policy, 0), learner.full_screen) != actions_of(twin.actor(stored, 0), twin.full_screen):
        yield "a saved and loaded policy acts differently: an actor must follow from the tensors and the seed"
    learn(initial=policy)
    if not same_tensors(policy, stored):
        yield "learn changed request.initial, which is a stored policy"
    if not same_tensors(before, encoder.state_dict()):
        yield "it changed the frozen encoder"


def check_network(config: ComponentConfig) -> Faults:
    flags = AgentFlags(method=SHARED, network=config.name, settings=_settings("network", config))
    learner = new_agent(_training(flags), 0).agent.parts.learner
    assert isinstance(learner, ReplayLearner)
    yield from _plays_as_it_learned(learner)
    yield from _lessons(flags, config.name)


@torch.no_grad()
def _plays_as_it_learned(learner: ReplayLearner) -> Faults:
    legal = game_actions(GAME)
    with closing(StepBudget(GAME, learner.num_envs, full_screen=learner.full_screen)) as env:
        env.start(STEPS_PER_ENV * learner.num_envs, 0, ignore)
        request = LearnRequest(env=env, budget=env.budget, seed=0, actions=legal)
        collector = Collector(request, learner.options, learner.perception, learner.network)
    network = collector.trainer.algorithm.averaged
    for parameter in network.parameters():  # as training would, since some start at zero
        parameter.add_(torch.randn_like(parameter), alpha=0.02)
    frames = torch.from_numpy(sample_frames(learner.full_screen))
    inputs = learner.perception.stream(collector.fitted)(frames, torch.ones(len(frames), dtype=torch.bool))
    last = torch.zeros(len(frames), dtype=torch.long)
    heads = network(network.unpack(collector.fitted, network.encode(collector.fitted, inputs, last)))
    if heads.dim() != 3 or (len(heads), heads.shape[2]) != (len(frames), 18):
        yield f"action_values gave {tuple(heads.shape)}, and should give ({len(frames)}, heads, 18)"
        return
    policy = load_policy(through_disk(collector.trainer.policy()), "cpu")
    played = learner.network.values(policy, learner.options.hidden)(inputs.numpy(), last.numpy())[:, legal]
    learned = heads.mean(1)[:, legal].numpy()
    if np.abs(played - learned).max() > STORAGE_ERROR * np.ptp(learned) + 1e-3:
        yield "a stored network gives other values: keep all state in parameters and buffers"


def check_strategy(config: ComponentConfig, network: str | None = None) -> Faults:
    """Without `network`, it is tried on that of the first method that has it."""
    paired = (method.network for method in catalogue().methods.values() if config.name in method.strategies)
    network = network or next(paired, None) or ReplayLearner.default_network
    flags = AgentFlags(strategies=(config.name,), network=network, settings=_settings(config.name, config))
    try:
        yield from _lessons(flags, config.name)
    except Exception as error:
        yield (
            f"on the network '{network}' it raised {type(error).__name__}: {str(error).rstrip('.')}. "
            "If it needs another network, name that with --network"
        )


def check_agent(config: ComponentConfig) -> Faults:
    methods = {DEFAULT_METHOD: catalogue().method(DEFAULT_METHOD)} | catalogue().methods
    method = next(name for name, recipe in methods.items() if recipe.agent == config.name)
    yield from _lessons(AgentFlags(method=method, settings=_settings("agent", config)), config.name)


def _settings(owner: str, config: ComponentConfig) -> dict[str, Any]:
    return {f"{owner}.{key}": value for key, value in config.options.items()}


def _training(flags: AgentFlags) -> TrainingConfig:
    flags = flags.model_copy(update={"preset": "smoke", "device": "cpu", "threads": 1})
    training = configure_training(flags)
    if training.agent.learner and "envs" in training.agent.learner.options:  # each takes time to build
        training = configure_training(
            flags.model_copy(update={"settings": {**(flags.settings or {}), "learner.envs": 2}})
        )
    return training


def _lessons(flags: AgentFlags, name: str) -> Faults:
    """A game, another, and the first again. After each lesson, all that has been learned is played."""
    training = _training(flags)
    saved = new_agent(training, 0)
    agent = saved.restore()
    training = dataclasses.replace(training, learn_steps=STEPS_PER_ENV * agent.num_envs)
    if agent.identify(sample_frames()).task is not None:
        log.warning("%s names a task before it has learned one. The benchmark takes no notice of that.", name)
    tasks: dict[str, int] = {}
    for number, game in enumerate((GAME, OTHER_GAME, GAME)):
        opening = sample_frames(game=game)
        teacher = Teacher(training, game)
        revise = tasks.get(game)
        if number == 1:
            twin = saved.restore()
            teacher.teach(twin, opening, revise, number)
        tasks[game] = teacher.teach(agent, opening, revise, number).task
        if number == 1 and not _same_groups(agent.tensors(), twin.tensors()):
            yield "a saved and restored agent learns differently: it learns from state that `tensors` leaves out"
        saved.keep(agent)
        if number == 0:
            if links := without_repeats(saved.groups)[1]:
                log.warning("%s shares the tensor '%s' among groups. It is stored and counted once.", name, links[0][1])
            if not agent.identify(opening).task == saved.restore().identify(opening).task == tasks[game]:
                yield "identify does not name the one task that it has learned"
        if fault := _play_fault(agent, saved, set(tasks.values())):
            yield fault
            return


def _play_fault(agent: Agent, saved: SavedAgent, tasks: set[int]) -> str | None:
    twin = saved.restore()
    for task in tasks:
        if actions_of(agent.actor(task, 0), agent.full_screen) != actions_of(twin.actor(task, 0), twin.full_screen):
            return "a saved and restored agent acts differently: it plays from state that `tensors` leaves out"
    if not _same_groups(twin.tensors(), saved.groups):
        return "its tensors change while it plays: nothing that it learns during scoring lasts"
    return None


def _same_groups(one: Groups, other: Groups) -> bool:
    return one.keys() == other.keys() and all(same_tensors(one[group], other[group]) for group in one)
