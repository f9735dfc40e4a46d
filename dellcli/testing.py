"""What each kind of component promises, as checks that its author can run."""

import copy
import dataclasses
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from dellcli.agent.snapshot import Groups, without_repeats
from dellcli.agent.weights import freeze, new_encoder
from dellcli.config import AgentFlags, ComponentConfig
from dellcli.envs.budget import StepBudget
from dellcli.envs.environment import FRAME_SKIP, Environment
from dellcli.envs.installed import checked, game_actions, locate
from dellcli.envs.play import Actor, watch
from dellcli.envs.vector import GameEnv, checked_actions
from dellcli.errors import DellError, suggest
from dellcli.interfaces import (
    Agent,
    Encoder,
    Learner,
    LearnRequest,
    Mapper,
    MapperTraining,
    Selector,
    Tensors,
    ignore,
)
from dellcli.registry.catalogue import catalogue
from dellcli.registry.components import DEFAULT_METHOD, build, class_of, configure_component, resolve_method
from dellcli.runtime import compute
from dellcli.storage import store
from dellcli.training.config import configure_training
from dellcli.training.lesson import Teacher
from dellcli.training.new_agent import new_agent

log = logging.getLogger(__name__)

Faults = Iterator[str]
GAME = "Galaxian"  # a pretraining game
STEPS_PER_ENV = 48
CHECKED_GAMES = 3  # of an environment


def check_component(name: str, kind: str | None = None, options: Mapping[str, Any] | None = None) -> list[str]:
    """What is wrong with the installed components of that name. An empty list is a pass."""
    installed = catalogue().components
    kinds = [kind] if kind else [each for each in installed if name in installed[each]]
    if not kinds:
        raise DellError(f"Unknown component '{name}'.{suggest(name, (n for each in installed.values() for n in each))}")
    faults = []
    for each in kinds:
        base, check = CHECKS[each]
        component = catalogue().component(each, name)
        try:
            if not issubclass(component.load(), base):
                raise TypeError(f"it is not a subclass of dellcli.interfaces.{base.__name__}")
            with compute.seeded(0), compute.torch_threads(1):
                for fault in check(configure_component(each, name, dict(options or {}))):
                    faults.append(f"{each} {name}: {fault}")
        except Exception as error:
            faults.append(f"{each} {name}: it raised {type(error).__name__}: {error}")
    return faults


def _shaped(what: str, value: Any, shape: tuple[int, ...]) -> Faults:
    if not isinstance(value, Tensor) or value.shape != shape or value.dtype != torch.float32:
        found = f"{value.dtype} {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
        yield f"{what} gave {found}, and should give torch.float32 {shape}"
    elif not value.isfinite().all():
        yield f"{what} gave values that are not finite"


def _equal(one: Tensors, other: Tensors) -> bool:
    return one.keys() == other.keys() and all(torch.equal(one[key], other[key]) for key in one)


def _through_disk(tensors: Tensors) -> Tensors:
    return safetensors.torch.load(store.serialise(tensors, {}))


def _frozen(config: ComponentConfig, seed: int = 0, state: Tensors | None = None) -> Encoder:
    encoder = new_encoder(config, seed, fetch=state is None)
    freeze(encoder, _through_disk(store.stored_state(encoder)) if state is None else state, "cpu")
    return encoder


def _frames(full_screen: bool = False) -> np.ndarray:
    return watch(GAME, 60, 0, full_screen=full_screen)[0, ::10].copy()


def _actions(actor: Actor, full_screen: bool) -> list[list[int]]:
    frames = _frames(full_screen)
    steps = (actor(np.roll(frames, step, 0), np.full(len(frames), step == 0)) for step in range(8))
    return [checked_actions(actions, len(frames)).tolist() for actions in steps]


@torch.no_grad()
def _encoder(config: ComponentConfig) -> Faults:
    encoder, frames = _frozen(config), torch.from_numpy(_frames())
    before, fresh = copy.deepcopy(encoder.state_dict()), torch.ones(len(frames), dtype=torch.bool)
    stream = encoder.stream()
    embeddings, features = encoder.embed(frames), stream(frames, fresh).clone()
    yield from _shaped("embed", embeddings, (len(frames), encoder.embedding_size))
    yield from _shaped("the stream of features", features, (len(frames), *encoder.feature_shape))
    if not torch.equal(embeddings, encoder.embed(frames)):
        yield "embed is not deterministic: the same frames gave other embeddings"
    elif not torch.allclose(embeddings[:1], encoder.embed(frames[:1]), atol=1e-3, rtol=1e-3):
        yield "a frame's embedding depends on the others in its batch"
    stream(frames.flip(0), ~fresh)
    if not torch.allclose(features, stream(frames, fresh), atol=1e-5):
        yield "after a reset, the stream does not give what a new stream gives"
    if not _equal(before, encoder.state_dict()):
        yield "it does not stay frozen: encoding changed its weights or statistics"
    twin = _frozen(config, 1, _through_disk(store.stored_state(encoder)))
    if not (torch.allclose(embeddings, twin.embed(frames)) and torch.allclose(features, twin.stream()(frames, fresh))):
        yield "saving and loading changes its output: keep all state in parameters and buffers"


def _mapper(config: ComponentConfig) -> Faults:
    size, ways = 64, 4
    games = torch.randn(10, 4, 1, size) + 0.1 * torch.randn(10, 4, 24, size)
    mapper: Mapper = build(config, size)
    mapper.pretrain(MapperTraining(embeddings=games[ways:], held_out=games[:ways], steps=20, seed=0))
    state, twin = _through_disk(store.stored_state(mapper)), build(config, size)
    support, queries = games[:ways, 0, :5], games[:ways, 0, 5]
    freeze(mapper, state, "cpu")
    freeze(twin, state, "cpu")
    with torch.no_grad():
        mapper.adapt(support[:1])
        if mapper.identify(queries[:1]).task != 0:
            yield "with one task, identify does not name task 0"
        mapper.adapt(support)
        twin.adapt(support)
        scores = mapper.scores(queries)
        yield from _shaped("scores", scores, (ways, ways))
        if not torch.equal(scores, mapper.scores(queries)):
            yield "scores is not deterministic"
        elif not torch.allclose(scores, twin.scores(queries), atol=1e-4):
            yield "saving and loading changes its scores: they must follow from its state and the buffer alone"
        if [mapper.identify(game[0, 5:]).task for game in games[:ways]] != list(range(ways)):
            yield "identify confuses four tasks that lie far apart"


def _held(value: Any) -> int:
    """Roughly how many numbers an object holds."""
    if isinstance(value, Tensor | np.ndarray):
        return int(np.prod(value.shape))
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple | set) else ()
    return 1 + sum(map(_held, inner))


def _selector(config: ComponentConfig) -> Faults:
    batches = torch.randn(400, 50, 16)

    def fed(stream: Tensor) -> Selector:
        selector = build(config, 5, 0)
        for batch in stream:
            selector.observe(batch)
        return selector

    yield from _shaped("select", fed(batches[:10]).select(), (5, 16))
    yield from _shaped("select, having seen only two embeddings,", fed(batches[:1, :2]).select(), (5, 16))
    if not torch.equal(fed(batches[:10]).select(), fed(batches[:10]).select()):
        yield "it is not deterministic: draw random numbers from self.rng"
    if _held(vars(fed(batches))) > 1.5 * _held(vars(fed(batches[:100]))):
        yield "its memory grows with the number of embeddings seen"


def _learner(config: ComponentConfig) -> Faults:
    encoder = _frozen(configure_component("encoder", "random", {}))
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
    stored = _through_disk(policy)
    if not all(tensor.isfinite().all() for tensor in policy.values()):
        yield "its policy holds values that are not finite"
    if not _equal(policy, learn()):
        yield "learn is not deterministic: draw random numbers from request.seed"
    twin = build(config, encoder, "cpu")
    if _actions(learner.actor(policy, 0), learner.full_screen) != _actions(twin.actor(stored, 0), twin.full_screen):
        yield "a saved and loaded policy acts differently: an actor must follow from the tensors and the seed"
    learn(initial=policy)
    if not _equal(policy, stored):
        yield "learn changed request.initial, which is a stored policy"
    if not _equal(before, encoder.state_dict()):
        yield "it changed the frozen encoder"


def _agent(config: ComponentConfig) -> Faults:
    methods = {DEFAULT_METHOD: catalogue().method(DEFAULT_METHOD)} | catalogue().methods
    method = next(name for name, recipe in methods.items() if recipe.agent == config.name)
    settings: dict[str, Any] = {f"agent.{key}": value for key, value in config.options.items()}
    if (learner := resolve_method(method, {}, settings).learner) and "envs" in learner.options:
        settings["learner.envs"] = 2  # each takes time to build
    training = configure_training(AgentFlags(method=method, settings=settings, preset="smoke", device="cpu", threads=1))
    saved, opening = new_agent(training, 0), _frames()
    agent = saved.restore()
    teacher = Teacher(dataclasses.replace(training, learn_steps=STEPS_PER_ENV * agent.num_envs), GAME)
    if agent.identify(opening).task is not None:
        log.warning("%s names a task before it has learned one. The benchmark takes no notice of that.", config.name)
    task = teacher.teach(agent, opening, None, 0).task
    saved.keep(agent)
    if links := without_repeats(saved.groups)[1]:
        log.warning("%s shares the tensor '%s' among groups. It is stored and counted once.", config.name, links[0][1])
    twin = saved.restore()
    if not agent.identify(opening).task == twin.identify(opening).task == task:
        yield "identify does not name the one task that it has learned"
    if _actions(agent.actor(task, 0), agent.full_screen) != _actions(twin.actor(task, 0), twin.full_screen):
        yield "a saved and restored agent acts differently: it plays from state that `tensors` leaves out"
    if not _same_groups(twin.tensors(), saved.groups):
        yield "its tensors change while it plays: nothing that it learns during scoring lasts"
        return
    twin = saved.restore()
    for each in (agent, twin):
        teacher.teach(each, opening, None, 1)
    if not _same_groups(agent.tensors(), twin.tensors()):
        yield "a saved and restored agent learns differently: it learns from state that `tensors` leaves out"


def _environment(config: ComponentConfig) -> Faults:
    environment = checked(class_of(config)())
    if not (games := environment.games()):
        yield "it has no games"
    for game in games[:CHECKED_GAMES]:
        actions = environment.actions(game)
        if not actions or not set(actions) <= set(range(18)):
            yield f"the actions of {game.name} should be some of 0 to 17, not {actions}"
        if (owner := locate(game.name)[0]) != config.name:
            yield f"the name {game.name} is taken by the environment '{owner}'"
            continue
        first, again = _short_episodes(game.name), _short_episodes(game.name)
        if any(frames.dtype != np.uint8 or frames.ndim != 3 for frames, *_ in first):
            yield f"the frames of {game.name} should be grey uint8 (N, H, W)"
        if not any((terminated | truncated).any() for _, _, terminated, truncated in first):
            yield f"{game.name} plays on past request.max_steps"
        if not all(map(np.array_equal, chain(*first), chain(*again))):
            yield f"{game.name} is not deterministic: the seeds given to `reset` must fix all that follows"


def _short_episodes(game: str) -> list[tuple]:
    """Every one of the 18 actions is tried."""
    with closing(GameEnv(game, 2, max_frames=15 * FRAME_SKIP, full_screen=True)) as env:
        env.reset(seed=0)
        return [env.step(np.array([step % 18, step // 2]))[:4] for step in range(36)]


def _same_groups(one: Groups, other: Groups) -> bool:
    return one.keys() == other.keys() and all(_equal(one[group], other[group]) for group in one)


CHECKS: dict[str, tuple[type, Callable[[ComponentConfig], Faults]]] = {
    "encoder": (Encoder, _encoder),
    "mapper": (Mapper, _mapper),
    "selector": (Selector, _selector),
    "learner": (Learner, _learner),
    "agent": (Agent, _agent),
    "environment": (Environment, _environment),
}
