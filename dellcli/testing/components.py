"""The contracts of encoders, mappers, selectors, detectors and environments."""

import copy
import pickle
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dellcli.agent.deployed.visit import LOOK_EVERY, Visit
from dellcli.agent.weights import freeze
from dellcli.config import ComponentConfig
from dellcli.envs.environment import FRAME_SKIP
from dellcli.envs.installed import checked, locate
from dellcli.envs.play import watch
from dellcli.envs.vector import GameEnv
from dellcli.interfaces import (
    Mapper,
    MapperTraining,
    Selector,
)
from dellcli.registry.components import build, class_of
from dellcli.storage import store
from dellcli.testing.common import (
    GAME,
    OTHER_GAME,
    Faults,
    frozen_encoder,
    same_tensors,
    sample_frames,
    through_disk,
)

CHECKED_GAMES = 3  # of an environment


def _shaped(what: str, value: Any, shape: tuple[int, ...]) -> Faults:
    if not isinstance(value, Tensor) or value.shape != shape or value.dtype != torch.float32:
        found = f"{value.dtype} {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
        yield f"{what} gave {found}, and should give torch.float32 {shape}"
    elif not value.isfinite().all():
        yield f"{what} gave values that are not finite"


@torch.no_grad()
def check_encoder(config: ComponentConfig) -> Faults:
    encoder, frames = frozen_encoder(config), torch.from_numpy(sample_frames())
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
    if not same_tensors(before, encoder.state_dict()):
        yield "it does not stay frozen: encoding changed its weights or statistics"
    twin = frozen_encoder(config, 1, through_disk(store.stored_state(encoder)))
    if not (torch.allclose(embeddings, twin.embed(frames)) and torch.allclose(features, twin.stream()(frames, fresh))):
        yield "saving and loading changes its output: keep all state in parameters and buffers"


def check_mapper(config: ComponentConfig) -> Faults:
    size, ways = 64, 4
    games = torch.randn(10, 4, 1, size) + 0.1 * torch.randn(10, 4, 24, size)
    mapper: Mapper = build(config, size)
    mapper.pretrain(MapperTraining(embeddings=games[ways:], held_out=games[:ways], steps=20, seed=0))
    state, twin = through_disk(store.stored_state(mapper)), build(config, size)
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


def check_selector(config: ComponentConfig) -> Faults:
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


def check_detector(config: ComponentConfig) -> Faults:
    own, other = (watch(game, 200, 0)[0, ::LOOK_EVERY] for game in (GAME, OTHER_GAME))
    visit = Visit(build(config))
    detector = visit.detector
    if not 0 < detector.patience <= detector.window:
        yield "its patience must be from 1 to its window"

    def alarms(frames: np.ndarray) -> int:
        count = 0
        for frame in frames:
            visit.look(frame, opening=False)
            count += bool(visit.take_alarm())
        return count

    visit.admit(list(own[::2]))
    if alarms(own[1::2]):
        yield f"it raises an alarm in play of {GAME} that is like the play which it admitted"
    before = pickle.dumps(detector)
    detector.is_strange(other[-1], opening=False)
    if pickle.dumps(detector) != before:
        yield "is_strange changes the detector, and only `admit` may"
    if not alarms(np.resize(other, (max(len(other), detector.window), *other.shape[1:]))):
        yield f"it raises no alarm when {GAME} changes to {OTHER_GAME}"
    sizes = []
    for count in (500, 1500):
        for frame in np.resize(own, (count, *own.shape[1:])):
            detector.admit(frame.copy())
        sizes.append(len(pickle.dumps(detector)))
    if sizes[1] > 2 * sizes[0]:
        yield "its memory grows with the number of frames admitted"


def check_environment(config: ComponentConfig) -> Faults:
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
