"""What the checks share."""

import functools
from collections.abc import Iterator

import numpy as np
import safetensors.torch
import torch

from dellcli.agent.weights import freeze, new_encoder
from dellcli.config import ComponentConfig
from dellcli.envs.play import Actor, watch
from dellcli.envs.vector import checked_actions
from dellcli.interfaces import (
    Encoder,
    Tensors,
)
from dellcli.storage import store

Faults = Iterator[str]
GAME = "Galaxian"  # a pretraining game
OTHER_GAME = "Kaboom"  # another, with other actions
STEPS_PER_ENV = 48


def same_tensors(one: Tensors, other: Tensors) -> bool:
    return one.keys() == other.keys() and all(torch.equal(one[key], other[key]) for key in one)


def through_disk(tensors: Tensors) -> Tensors:
    return safetensors.torch.load(store.serialise(tensors, {}))


def frozen_encoder(config: ComponentConfig, seed: int = 0, state: Tensors | None = None) -> Encoder:
    encoder = new_encoder(config, seed, fetch=state is None)
    freeze(encoder, through_disk(store.stored_state(encoder)) if state is None else state, "cpu")
    return encoder


def sample_frames(full_screen: bool = False, game: str = GAME) -> np.ndarray:
    return _watched(game, full_screen).copy()


@functools.cache
def _watched(game: str, full_screen: bool) -> np.ndarray:
    return watch(game, 60, 0, full_screen=full_screen)[0, ::10].copy()


def actions_of(actor: Actor, full_screen: bool) -> list[list[int]]:
    frames = sample_frames(full_screen)
    steps = (actor(np.roll(frames, step, 0), np.full(len(frames), step == 0)) for step in range(8))
    return [checked_actions(actions, len(frames)).tolist() for actions in steps]
